import { expect, test } from 'vitest';
import { Inbox } from './inbox';

test("a stranger gets a code at their message's repeat only if the first try failed before it", async () => {
  const notes = new Map();
  const posted = [];
  let codes = 0;
  const store = {
    async noteMessage({ messageId, note }) {
      if (!notes.has(messageId)) notes.set(messageId, note);
      return { note: notes.get(messageId) };
    },
    async meetSender({ ownChatId }) {
      if (ownChatId && ++codes === 1) throw new Error('The store is away.');
      return { code: ownChatId ? `CODE${codes}` : '' };
    },
  };
  const poster = { post: async (_chatId, { text }) => posted.push(text) };
  const inbox = new Inbox({ store, poster, lease: {}, channel: { profile: 'default' } });
  const message = { id: '7:1', chatId: '7', userId: '7', isOwnChat: true, readUserName: async () => 'guest' };

  await expect(inbox.message(message)).rejects.toThrow('The store is away.');
  await inbox.message(message);
  await inbox.message(message);
  expect(posted).toEqual([expect.stringContaining('Your pairing code is CODE2.')]);
});
