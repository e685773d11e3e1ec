import { randomUUID } from 'node:crypto';
import { InputState, LIMITS, Outcome, ProblemCode, Queue, QueueMode } from '@coppice/protocol';
import { describe, expect, test } from 'vitest';
import { NEW_SESSION, newSession, openStore, sessionOn, useStore } from '../../test/test-store';

const conflict = { code: ProblemCode.CONFLICT };

describe('inputs', () => {
  const store = useStore();

  async function busySession(overrides?) {
    const session = await newSession(store, overrides);
    await session.send('first');
    return { ...session, execution: await session.claim() };
  }

  test('the same submission id again returns the first input, as it now stands', async () => {
    const session = await busySession();
    await session.execution.answer('done');
    expect(await session.send('first')).toMatchObject({ outcome: Outcome.COMPLETED, answer: 'done' });
    expect(await session.thread()).toEqual(['user: first', 'model: done']);
    await expect(session.send('another text', { submissionId: 'first' })).rejects.toMatchObject(conflict);
  });

  test('the id of a held input again neither releases it nor takes another message', async () => {
    const session = await busySession();
    await session.send('held');
    await session.execution.fail('the model broke');
    await expect(session.send('another text', { submissionId: 'held' })).rejects.toMatchObject(conflict);
    expect(await session.send('held')).toMatchObject({
      input: { state: InputState.WAITING },
      session: { queuesHeld: true, activeRun: undefined },
    });
  });

  test('a session and its first input are one commit, and a refusal stores neither', async () => {
    const session = sessionOn(store, randomUUID());
    const attachments = [{ name: 'a.png', blob: { sha256: 'a'.repeat(64), sizeBytes: 1 } }];
    await expect(
      session.send('look', { newSession: NEW_SESSION, message: { text: 'look', attachments } }),
    ).rejects.toThrow('a.png');
    await expect(session.read()).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });

    await session.send('  Fix the build\nplease', { newSession: NEW_SESSION, submissionId: 'key' });
    expect(await session.read()).toMatchObject({ title: 'Fix the build', counts: { userMessages: 1 } });
  });

  test('NUL, a byte order mark and odd Unicode come back as they were', async () => {
    const text = '\uFEFFa\0b \u202E\u{1F469}\u200D\u{1F4BB} \uFFFF';
    const session = await busySession({ title: text });
    await session.send(text, { submissionId: 'odd' });
    expect(await session.waiting()).toEqual([text]);
    await session.execution.answer(text);
    expect(await session.thread()).toEqual(['user: first', `model: ${text}`, `user: ${text}`]);
    expect((await session.read()).title).toBe(text);
  });

  test('steering joins the run once every call has its result, and a follow-up waits for its end', async () => {
    const session = await busySession();
    await session.execution.call('a', 'b');
    await session.send('later');
    await session.steer('now');
    await session.execution.result('a');
    expect(await session.waiting()).toEqual(['now', 'later']);
    await session.execution.result('b');
    await session.execution.answer('done');
    expect(await session.thread()).toEqual([
      'user: first',
      'model: call a, call b',
      'a: ok',
      'b: ok',
      'user: now',
      'model: done',
      'user: later',
    ]);
    expect((await session.status('now')).run.id).toBe((await session.status('first')).run.id);
    expect((await session.status('later')).outcome).toBe(Outcome.UNSPECIFIED);
  });

  test('a later success never hides an earlier failure', async () => {
    const session = await busySession();
    await session.send('held');
    await session.execution.fail('the model broke');
    expect((await session.status('held')).outcome).toBe(Outcome.INTERRUPTED);

    await session.send('newer');
    await (await session.claim()).answer('one');
    await (await session.claim()).answer('two');
    const statuses = await Promise.all(['first', 'held', 'newer'].map(session.status));
    expect(statuses.map(({ outcome, answer }) => [outcome, answer])).toEqual([
      [Outcome.FAILED, ''],
      [Outcome.COMPLETED, 'one'],
      [Outcome.COMPLETED, 'two'],
    ]);
  });

  test('a change to an input that has moved on is a conflict', async () => {
    const { sessionId, send, execution } = await busySession();
    const input = { sessionId, submissionId: 'second', revision: (await send('second')).input.revision };
    await store.inputs.updateInput({ ...input, text: 'edited elsewhere' });
    await expect(store.inputs.updateInput({ ...input, text: 'mine' })).rejects.toMatchObject(conflict);
    await expect(store.inputs.steerInput(input)).rejects.toMatchObject(conflict);
    await execution.answer('done');
    await expect(store.inputs.cancelInput({ ...input, revision: 0 })).rejects.toThrow(
      'already gone to the model',
    );
  });

  test('an edit keeps attachments, and a clear returns them and keeps the recorded body', async () => {
    const { sessionId, send, steer, status } = await busySession();
    const { blob } = await store.blobs.putBlob(
      (async function* () {
        yield { chunk: Buffer.from('picture') };
      })(),
    );
    const attachments = [{ name: 'a.png', mediaType: 'image/png', blob }];
    await send('draft', { message: { text: 'draft', attachments } });
    await steer('steering');
    await store.inputs.updateInput({ sessionId, submissionId: 'draft', text: 'edited' });

    const messages = [
      { text: 'steering', attachments: [] },
      { text: 'edited', attachments },
    ];
    const clear = async () =>
      (await store.inputs.clearQueue({ sessionId, requestId: 'once' })).inputs.map((input) => input.message);
    expect(await clear()).toEqual(messages);
    await send('after the clear');
    expect(await clear()).toEqual(messages);
    expect(await status('draft')).toMatchObject({
      outcome: Outcome.CLEARED,
      input: { message: messages[1] },
      session: { pendingInputs: 1 },
    });
  });

  test('the queue is listed in pages, steering first, and can be peeked at', async () => {
    const { sessionId, send, steer } = await busySession();
    for (const index of [1, 2]) await Promise.all([send(`follow-up ${index}`), steer(`steering ${index}`)]);
    const first = await store.inputs.listQueue({ sessionId, limit: 3 });
    const second = await store.inputs.listQueue({ sessionId, limit: 3, cursor: first.nextCursor });
    expect([first, second].map((page) => page.inputs.map(({ id }) => id))).toEqual([
      ['steering 1', 'steering 2', 'follow-up 1'],
      ['follow-up 2'],
    ]);
    expect(second.nextCursor).toBe('');
    expect(await store.inputs.peekQueue({ sessionId })).toMatchObject({
      nextSteering: { id: 'steering 1' },
      nextFollowUp: { message: { text: 'follow-up 1' } },
      steeringCount: 2,
      followUpCount: 2,
    });
  });

  test('settings that come with an input hold from its delivery, not before', async () => {
    const session = await busySession();
    await session.send('second', { settings: { model: 'fake/thinker', effort: 'high' } });
    expect((await session.read()).selection.model).toBe('fake/coder');
    await expect(
      session.send('third', { settings: { toolChoice: { $case: 'tools', tools: { names: [] } } } }),
    ).rejects.toMatchObject(conflict);
    await session.execution.answer('done');
    expect((await session.read()).selection).toEqual({
      model: 'fake/thinker',
      effort: 'high',
      planning: false,
    });
  });
});

describe('inputs, where only a real server shows it', () => {
  const store = useStore('postgres');

  test('past the limit on waiting inputs, one is refused by name and not stored', async () => {
    const session = await newSession(store, {
      queueModes: { steering: QueueMode.ALL, followUp: QueueMode.ALL },
    });
    for (let index = 0; index <= LIMITS.waitingInputs; index++) await session.send(`input ${index}`);
    await expect(session.send('one too many')).rejects.toMatchObject({
      code: ProblemCode.LIMIT_EXCEEDED,
      message: expect.stringContaining('1000'),
    });
    await expect(session.status('one too many')).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });

    await (await session.claim()).answer('done');
    expect(await session.read()).toMatchObject({
      pendingInputs: 0,
      counts: { userMessages: LIMITS.waitingInputs + 1 },
    });
  });

  test('two stores that take the same inputs at once store each of them once, with no gap in the events', async () => {
    const other = await openStore(store.database.connect());
    const sessionId = randomUUID();
    const texts = Array.from({ length: 15 }, (_, index) => `input ${index}`);
    await Promise.all(
      [store, other].flatMap((each) =>
        texts.map((text) =>
          sessionOn(each, sessionId).send(text, { newSession: NEW_SESSION, queue: Queue.FOLLOW_UP }),
        ),
      ),
    );
    await other.stop();

    const { batch } = await store.gateway.readEvents({ sessionId });
    expect(batch.events.map(({ cursor }) => cursor)).toEqual(
      Array.from({ length: batch.committedCursor }, (_, index) => index + 1),
    );
    const inputs = batch.events.flatMap(({ change }) => (change.$case === 'input' ? [change.input] : []));
    expect(inputs.map(({ id }) => id)).toEqual(texts);
    expect(inputs.filter(({ state }) => state === InputState.DELIVERED)).toHaveLength(1);
  });
});
