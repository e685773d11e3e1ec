import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ApprovalMode, ApprovalScope, ProblemCode } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { ANY_MODE, useWorld } from '../support/world';

const world = useWorld(ANY_MODE);
const conflict = { code: ProblemCode.CONFLICT };
const approve = (scope = ApprovalScope.ONCE) => ({ $case: 'approve', approve: scope });
const bash = (command) => ({ name: 'bash', arguments: { command } });
const texts = (request) => request.messages.map(({ text }) => text);

const asking = (approvalMode = ApprovalMode.ASK_COMMAND, cwd = world.newDirectory()) =>
  world.converse({ cwd, settings: { approvalMode } });

test('an approved edit asks again if its file has changed, so that it does only what was shown', async () => {
  const session = await asking(ApprovalMode.ASK);
  const path = join(session.session.cwd, 'note.txt');
  writeFileSync(path, 'old\n');
  world.model.callTools([
    { name: 'edit', arguments: { path: 'note.txt', oldText: 'old', newText: 'theirs' } },
  ]);
  world.model.replyWith('Written');
  const task = await session.send('write it');
  const first = await session.question();

  writeFileSync(path, 'mine\nold\n');
  await session.answer(first, approve());

  expect((await task.result()).outcome).toBe('suspended');
  const second = await session.question();
  expect(second.kind.approval).toMatchObject({
    reason: 'The file has changed since this call was approved.',
    diff: expect.stringMatching(/^ mine\n-old\n\+theirs$/m),
  });
  expect(readFileSync(path, 'utf8')).toBe('mine\nold\n');
  await session.answer(second, approve());
  expect((await task.result()).outcome).toBe('completed');
  expect(readFileSync(path, 'utf8')).toBe('mine\ntheirs\n');
});

test("a denial's reason and a clarification's answer reach the model", async () => {
  const session = await asking();
  world.model.callTools([
    bash('touch denied'),
    { name: 'ask_user', arguments: { question: 'Which colour?' } },
  ]);
  world.model.replyWith('Green it is');
  const task = await session.send('paint');
  await session.answer(await session.question(), { $case: 'deny', deny: 'no new files' });
  const clarification = await session.question();
  expect(clarification.kind.clarification.question).toBe('Which colour?');
  await expect(session.answer(clarification, approve())).rejects.toThrow('in words');
  await session.answer(clarification, { $case: 'text', text: 'Green' });

  expect((await task.result()).outcome).toBe('completed');
  expect(texts(world.model.lastRequest).slice(2)).toEqual([expect.stringContaining('no new files'), 'Green']);
  expect(existsSync(join(session.session.cwd, 'denied'))).toBe(false);
});

test('an approval holds once, for the session, or always in that directory', async () => {
  world.model.respondBy(({ messages }) =>
    messages.at(-1).role === 'user' ? { toolCalls: [bash('git version')] } : 'Ran',
  );
  async function asks(session, scope) {
    const task = await session.send('run it');
    if ((await task.result()).outcome === 'completed') return false;
    await session.caughtUp();
    await session.answer(await session.question(), approve(scope));
    expect((await task.result()).outcome).toBe('completed');
    return true;
  }
  const cwd = world.newDirectory();
  const [first, second, third, elsewhere] = await Promise.all(
    [cwd, cwd, cwd, undefined].map((dir) => asking(undefined, dir)),
  );

  expect([
    await asks(first, ApprovalScope.ONCE),
    await asks(first, ApprovalScope.SESSION),
    await asks(first),
  ]).toEqual([true, true, false]);
  expect([await asks(second, ApprovalScope.ALWAYS), await asks(third), await asks(elsewhere)]).toEqual([
    true,
    false,
    true,
  ]);
});

test('after an abort and a prompt, the prompt runs and the old approval is refused', async () => {
  const session = await asking();
  world.model.callTools([bash('touch late')]);
  const task = await session.send('do it');
  const question = await session.question();
  await session.abort(task);
  const reply = world.model.holdAfter();
  const instead = await session.send('instead');

  await expect(session.answer(question, approve())).rejects.toMatchObject(conflict);
  reply.release('Fine');
  expect((await instead.result()).outcome).toBe('completed');
  expect(existsSync(join(session.session.cwd, 'late'))).toBe(false);
});
