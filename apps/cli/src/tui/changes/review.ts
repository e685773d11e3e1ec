import { reviewChanges, SessionHandle } from '@coppice/client';
import type { Session } from '@coppice/protocol';
import { findingsMessage } from '@coppice/thread';
import { shortId } from '../../render/words';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { choose } from '../picker/choose';
import { whileWaiting } from '../picker/dialogs';

export async function review(tui: TuiContext, { id }: Session, focus = ''): Promise<void> {
  let findings = '';
  const isDone = await whileWaiting(tui, 'A fresh agent is reviewing the changes…', async (signal) => {
    findings = await reviewChanges(tui.link, id, { focus, signal });
  });
  if (!isDone) return;
  await tui.commandClient.say(`**Review of ${shortId(id)}**\n\n${findings}`, 'markdown');
  const choices = [
    { value: 'leave', name: 'No' },
    { value: 'send', name: 'Yes' },
    ...(id === tui.current.id ? [{ value: 'edit', name: 'Edit them first' }] : []),
  ];
  const choice = await choose(tui, 'Pass the findings to the agent?', choices, { isMenu: true });
  const text = findingsMessage(findings);
  if (choice === 'send') await sendTo(tui, new SessionHandle(tui.link, id), text);
  if (choice === 'edit') tui.composer.putBack({ text, attachments: [] });
}

/** To the session on the screen, or to an attempt beside it. A text that can't be sent goes to the composer. */
export async function sendTo(tui: TuiContext, handle: SessionHandle, text: string): Promise<void> {
  const { commandClient, current, composer, notice } = tui;
  if (handle.id === current.id) return commandClient.send(text);
  const message = { text, attachments: [] };
  await handle.send(message, commandClient.limits).catch((error: unknown) => {
    composer.putBack(message);
    throw error;
  });
  notice(styled('dim', `Sent to ${shortId(handle.id)}.`));
}
