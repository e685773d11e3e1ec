import { randomUUID } from 'node:crypto';
import { ProblemCode, RunState, SessionStatus, TreeFilter } from '@coppice/protocol';
import { describe, expect, test } from 'vitest';
import { describeEntry, newSession, openStore, sessionOn, useStore } from '../../../test/test-store';

const refusal = (code, text = '') => ({ code, message: expect.stringContaining(text) });

describe('the tree', () => {
  const store = useStore();
  const fork = async ({ sessionId }, request = {}) => {
    const { session } = await store.tree.forkSession({ sessionId, forkId: randomUUID(), ...request });
    return sessionOn(store, session.id);
  };
  const previews = async ({ sessionId }, filter, text = '') =>
    (await store.tree.readTree({ sessionId, filter, text })).nodes.map((node) => node.preview);
  const upload = async (text) => {
    const chunks = async function* () {
      yield { chunk: Buffer.from(text) };
    };
    return { name: text, blob: (await store.blobs.putBlob(chunks())).blob };
  };
  const download = async ({ sessionId }, { blob }) => {
    for await (const { chunk } of store.blobs.getBlob({ sessionId, sha256: blob.sha256 }))
      return Buffer.from(chunk).toString();
  };

  describe('a rewind', () => {
    const THREAD = ['user: one', 'model: re: one', 'user: two', 'model: re: two'];
    const SUMMARY = { kind: { $case: 'branchSummary', branchSummary: { summary: 'left', fromId: 4 } } };
    const FINISH = { $case: 'finishRewind', finishRewind: {} };

    /** Two turns, and a rewind to the second's prompt whose summary is written. */
    async function summarizedRewind() {
      const session = await newSession(store);
      await session.turn('one');
      await session.turn('two');
      const request = {
        sessionId: session.sessionId,
        entryId: 3,
        runId: randomUUID(),
        summarize: true,
        files: {},
      };
      await store.tree.navigate(request);
      await (
        await session.claim({ toSummarize: true })
      ).commit([], { $case: 'summarized', summarized: SUMMARY });
      async function* chunks() {
        yield { chunk: Buffer.from('content') };
      }
      const writes = [{ change: { path: 'a', before: (await store.blobs.putBlob(chunks())).blob } }];
      return { session, request, writes, record: { $case: 'recordRewind', recordRewind: { writes } } };
    }
    const rewindsOf = async ({ sessionId }) => (await store.tree.readThread({ sessionId })).rewinds;

    test('a stop before the record leaves nothing of a rewind, not even its summary', async () => {
      const { session, record } = await summarizedRewind();
      const runner = await session.claim();
      await session.abort();
      const { view } = await runner.commit([], record);
      expect([view.run.state, view.rewindWork]).toEqual([RunState.INTERRUPTED, undefined]);
      expect([await session.thread(), (await session.read()).counts.entries]).toEqual([THREAD, 4]);
    });

    test('once recorded, a rewind outlasts a stop and its runner, however late the next comes', async () => {
      const { session, request, writes, record } = await summarizedRewind();
      await session.steer('meanwhile');
      await (await session.claim()).commit([], record);
      await session.expireLease('2 days');
      expect((await session.abort()).run).toMatchObject({ state: RunState.RUNNING, stopRequested: false });
      const next = await session.claim();
      expect(next.view.rewindWork.writes).toMatchObject(writes);
      await next.commit([], FINISH);

      const { run } = await store.tree.navigate(request);
      expect(run).toMatchObject({ state: RunState.COMPLETED, rewind: { undoEntryId: 5 } });
      expect(await session.thread()).toEqual([...THREAD.slice(0, 2), 'branchSummary', 'user: meanwhile']);
      expect(await rewindsOf(session)).toMatchObject([{ entryId: 5, parentId: 2, fileCount: 1 }]);
    });

    test('a rewind that fails after its record says how to undo it', async () => {
      const { session, record } = await summarizedRewind();
      const runner = await session.claim();
      await runner.commit([], record);
      expect((await runner.fail('Broken.')).view.run.problem.message).toBe(
        'Broken. The conversation has moved, but some files may not be back. To undo all of it, rewind to entry 5.',
      );
    });

    test('a preview that the session has outgrown is refused', async () => {
      const session = await newSession(store);
      await session.turn('one');
      const request = { sessionId: session.sessionId, runId: randomUUID(), files: { previewedEntries: 0 } };
      await expect(store.tree.navigate(request)).rejects.toMatchObject({ code: ProblemCode.CONFLICT });
    });
  });

  test('each filter shows its rows, and words match previews and labels', async () => {
    const session = await newSession(store);
    await session.send('Mend build-messages.ts', { settings: { model: 'fake/other' } });
    const runner = await session.claim();
    await runner.call('a');
    await runner.result('a');
    await runner.answer('Mended');
    await store.tree.setLabel({ sessionId: session.sessionId, entryId: 5, text: 'Green\0 Ｂuild' });

    const prompt = 'Mend build-messages.ts';
    expect(await previews(session, TreeFilter.DEFAULT)).toEqual([prompt, 'bash', 'Mended']);
    expect(await previews(session, TreeFilter.NO_TOOLS)).toEqual([prompt, 'Mended']);
    expect(await previews(session, TreeFilter.USER_ONLY)).toEqual([prompt]);
    expect(await previews(session, TreeFilter.LABELED_ONLY)).toEqual(['Mended']);
    expect(await previews(session, TreeFilter.ALL)).toHaveLength(5);
    expect(await previews(session, TreeFilter.DEFAULT, 'BUILD mend')).toEqual([prompt, 'Mended']);
    expect(await previews(session, TreeFilter.DEFAULT, 'bldmsg')).toEqual([prompt]);
    expect(await previews(session, TreeFilter.DEFAULT, 'mendbuild')).toEqual([]);
  });

  test('a busy session can be labelled and forked, but not navigated, moved or deleted', async () => {
    const session = await newSession(store);
    const { sessionId } = session;
    await session.send('one');
    await session.send('two');
    const runner = await session.claim();

    await store.tree.setLabel({ sessionId, entryId: 1, text: 'start' });
    const copy = await fork(session);
    for (const attempt of [
      () => store.tree.navigate({ sessionId, entryId: 1 }),
      () => store.tree.excludeEntry({ sessionId, entryId: 1 }),
      () => store.sessions.moveSession({ sessionId, cwd: '/elsewhere' }),
      () => store.sessions.deleteSession({ sessionId }),
    ])
      await expect(attempt()).rejects.toMatchObject(refusal(ProblemCode.CONFLICT, 'busy'));

    const { view } = await runner.answer('done', { knownLeafId: 1 });
    expect(view.entries.map(describeEntry)).toEqual(['model: done', 'user: two']);
    expect(await copy.read()).toMatchObject({ status: SessionStatus.IDLE, pendingInputs: 0 });
    expect(await copy.thread()).toEqual(['user: one']);
  });

  test('a held input is unfinished work, and a deleted id stays gone', async () => {
    const session = await newSession(store);
    const { sessionId } = session;
    await session.send('one');
    await session.send('two');
    await session.abort();
    await expect(store.sessions.deleteSession({ sessionId })).rejects.toMatchObject(
      refusal(ProblemCode.CONFLICT, 'waiting inputs'),
    );

    await store.inputs.clearQueue({ sessionId, requestId: 'clear' });
    await store.sessions.deleteSession({ sessionId });
    await store.sessions.deleteSession({ sessionId });
    await expect(session.send('three')).rejects.toMatchObject(refusal(ProblemCode.NOT_FOUND, 'was deleted'));
    await expect(store.sessions.findSession({ idPrefix: sessionId })).rejects.toMatchObject(
      refusal(ProblemCode.NOT_FOUND),
    );
    const { sessions } = await store.sessions.listSessions({ profile: 'default' });
    expect(sessions.map(({ id }) => id)).not.toContain(sessionId);
  });

  test('a runner that holds the branch that was left is given the new one', async () => {
    const session = await newSession(store);
    await session.turn('one');
    await session.turn('two');
    await store.tree.navigate({ sessionId: session.sessionId, entryId: 3 });
    await session.send('other');

    const { view } = await session.claim({ knownLeafId: 4 });
    expect(view.contextReset).toBe(true);
    expect(view.entries.map(describeEntry)).toEqual(['user: one', 'model: re: one', 'user: other']);
  });

  test('a repeated fork gives the first, and names the run that the first saw', async () => {
    const source = await newSession(store);
    const { run } = await source.send('one');
    const request = { sessionId: source.sessionId, forkId: randomUUID() };
    const first = await store.tree.forkSession(request);
    await (await source.claim()).answer('done');
    await source.send('two');

    expect(first.sourceRunId).toBe(run.id);
    expect(await store.tree.forkSession(request)).toEqual(first);
    await expect(fork(source, { forkId: source.sessionId })).rejects.toMatchObject(
      refusal(ProblemCode.CONFLICT, "another session's"),
    );
  });

  test('a fork of one path has its blobs, in any profile, and nothing of the other branches', async () => {
    const source = await newSession(store);
    const [kept, later] = [await upload('kept'), await upload('later')];
    await source.turn('one', { message: { text: 'one', attachments: [kept] } });
    await source.turn('two', { message: { text: 'two', attachments: [later] } });
    const branch = await fork(source, {
      scope: { $case: 'beforeEntryId', beforeEntryId: 3 },
      profile: 'work',
    });
    await store.sessions.deleteSession({ sessionId: source.sessionId });
    const { sessionId } = branch;

    expect(await download(branch, kept)).toBe('kept');
    for (const attempt of [
      () => download(branch, later),
      () => branch.send('again', { message: { text: 'again', attachments: [later] } }),
      () => store.tree.readThread({ sessionId, entryId: 3 }),
      () => store.tree.navigate({ sessionId, entryId: 4 }),
      () => store.tree.setLabel({ sessionId, entryId: 3, text: 'unseen' }),
      () => fork(branch, { scope: { $case: 'atEntryId', atEntryId: 4 } }),
      () => store.sessions.getContext({ sessionId, cursor: Buffer.from('4 0').toString('base64url') }),
    ])
      await expect(attempt()).rejects.toMatchObject(refusal(ProblemCode.NOT_FOUND));
    await branch.turn('again', { message: { text: 'again', attachments: [kept] } });
  });

  test('a fork 100 deep has the whole thread, and no entry was copied', async () => {
    let session = await newSession(store);
    const ids = [];
    for (let depth = 0; depth < 100; depth++) {
      await store.sessions.configureSession({
        sessionId: session.sessionId,
        settings: { effort: `${depth}` },
      });
      ids.push(session.sessionId);
      session = await fork(session, depth % 2 ? { scope: { $case: 'atEntryId', atEntryId: 0 } } : {});
    }
    expect(await session.thread()).toHaveLength(100);
    expect(await store.sql`select id from entries where owner_id = any(${ids}::uuid[])`).toHaveLength(100);
  });

  test('a fork that races the delete of its source is whole, or is refused', async () => {
    const other = await openStore(store.sql);
    for (let round = 0; round < 10; round++) {
      const source = await newSession(store);
      await source.turn('one');
      const [forked] = await Promise.allSettled([
        fork(source),
        other.sessions.deleteSession({ sessionId: source.sessionId }),
      ]);
      if (forked.status === 'rejected') expect(forked.reason).toMatchObject(refusal(ProblemCode.NOT_FOUND));
      else expect(await forked.value.thread()).toEqual(['user: one', 'model: re: one']);
    }
    await other.stop();
  });

  test("an id of another profile's session is refused with its owner's name", async () => {
    const { sessionId } = await newSession(store, { profile: 'work' });
    await expect(
      store.sessions.findSession({ idPrefix: sessionId, profile: 'default' }),
    ).rejects.toMatchObject(refusal(ProblemCode.NOT_FOUND, 'belongs to the profile "work"'));
  });
});
