import { randomBytes, randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { newSession, openStore, sessionOn, useStore } from '../../../test/test-store';
import { exported, importFile, prompt, records, sessionOf, upload } from '../../../test/transcripts';
import { withLease } from './rollouts';

const DAY_MS = 86_400_000;

describe('rollouts', () => {
  const store = useStore();

  /** Asks until the follower has caught up, which each call helps along. */
  async function pathOf(sessionId) {
    for (;;) {
      const { path, current } = await store.exports.getRollout({ sessionId });
      if (current) return path;
    }
  }
  const read = (path) =>
    String(path.endsWith('.gz') ? gunzipSync(fs.readFileSync(path)) : fs.readFileSync(path));
  const outline = (path) =>
    records(read(path)).map(
      ({ type, name, message, content }) => (message?.content ?? content)?.[0].text ?? name ?? type,
    );
  const entryLines = (text) => records(text).filter(({ coppice }) => coppice?.body);
  const said = (path) => entryLines(read(path)).map(({ message }) => message.content[0].text);

  describe('a rollout', () => {
    it('only grows, by turns, titles and moves, and imports as its session', async () => {
      const session = await newSession(store, { title: 'First' });
      const { sessionId } = session;
      await pathOf(sessionId);
      await session.turn('one');
      const path = await pathOf(sessionId);
      const [before, { ino }] = [read(path), fs.statSync(path)];
      await store.sessions.renameSession({ sessionId, title: 'Named' });
      await pathOf(sessionId);
      await store.sessions.moveSession({ sessionId, cwd: '/moved' });
      await store.tree.navigate({ sessionId, entryId: 2 });
      await pathOf(sessionId);

      expect(path).toBe(`${store.home.dataDir}/profiles/default/sessions/${sessionId}.jsonl`);
      expect(outline(path)).toEqual([
        'session',
        'First',
        'one',
        're: one',
        'Named',
        '[The working directory changed from /project to /moved.]',
        'custom',
      ]);
      expect(read(path).startsWith(before)).toBe(true);
      expect(fs.statSync(path)).toMatchObject({ ino, mode: 0o100600 });
      expect((await importFile(store, path)).session).toMatchObject({
        title: 'Named',
        leafId: 2,
        counts: { entries: 4 },
      });
    });

    it("of a fork names its parent and has only its own entries, and a deleted session's is removed", async () => {
      const source = await newSession(store, { title: 'Source' });
      await source.turn('shared');
      const forkId = randomUUID();
      await store.tree.forkSession({ sessionId: source.sessionId, forkId });
      await sessionOn(store, forkId).turn('own');
      const [sourcePath, path] = [await pathOf(source.sessionId), await pathOf(forkId)];
      expect(records(read(path))[0]).toMatchObject({ id: forkId, parentSession: source.sessionId });
      expect(entryLines(read(path)).map(({ id, parentId }) => [id, parentId])).toEqual([
        ['3', '2'],
        ['4', '3'],
      ]);

      const watcher = fs.watch(dirname(path));
      await store.sessions.deleteSession({ sessionId: source.sessionId });
      while (fs.existsSync(sourcePath)) await new Promise((resolve) => watcher.once('change', resolve));
      watcher.close();
      expect(fs.existsSync(path)).toBe(true);
    });

    it('names images and holds none of their bytes', async () => {
      const image = {
        name: 'shot.png',
        mediaType: 'image/png',
        blob: await upload(store, randomBytes(200_000)),
      };
      const path = await pathOf(await sessionOf(store, Array(50).fill({ kind: prompt('look', [image]) })));
      expect(fs.statSync(path).size).toBeLessThan(50 * 1000);
      const { session, warnings } = await importFile(store, path);
      expect([session.counts.userMessages, warnings[0].line]).toEqual([50, 2]);
    });

    it.each([
      ['has half a line from a crash', (path) => fs.appendFileSync(path, '{"type":"mess')],
      ['has whole lines that were never marked', (path) => fs.appendFileSync(path, read(path))],
      ['was deleted with its folder', (path) => fs.rmSync(dirname(path), { recursive: true })],
      ['was cut', (path) => fs.truncateSync(path, 200)],
      ['was edited', (path) => fs.writeFileSync(path, read(path).replace('one', 'something longer'))],
    ])('is mended if it %s', async (_, damage) => {
      const session = await newSession(store, { profile: 'mended' });
      await session.turn('one');
      const path = await pathOf(session.sessionId);
      const whole = entryLines(read(path));
      damage(path);
      expect(entryLines(read(await pathOf(session.sessionId)))).toEqual(whole);
      damage(path);
      await session.turn('two');
      await pathOf(session.sessionId);
      expect(entryLines(read(path))).toEqual(entryLines(await exported(store, session.sessionId)));
    });

    it("holds up no turn while it can't be written, says so, and catches up", async () => {
      const session = await newSession(store);
      await session.turn('one');
      const path = await pathOf(session.sessionId);
      fs.renameSync(path, `${path}.aside`);
      fs.mkdirSync(path);
      await session.turn('two');
      expect(await store.exports.getRollout(session)).toEqual({ path, current: false });

      fs.rmdirSync(path);
      fs.renameSync(`${path}.aside`, path);
      fs.appendFileSync(path, '{"type":"message","id":"3","par');
      expect(said(await pathOf(session.sessionId))).toEqual(['one', 're: one', 'two', 're: two']);
    });

    it('has one writer at a time, and one that lost its lease has its mark refused', async () => {
      const { sessionId } = await newSession(store);
      const path = await pathOf(sessionId);
      await withLease(store.sql, sessionId, async (mark) => {
        await expect(withLease(store.sql, sessionId, async (same) => same)).rejects.toThrow('Another store');
        await store.sql`update rollouts set leased_until = now() - interval '1 second' where session_id = ${sessionId}`;
        await sessionOn(store, sessionId).turn('taken over');
        await pathOf(sessionId);
        fs.appendFileSync(path, 'late\n');
        return { ...mark, lastEntryId: 2 };
      });
      expect(said(await pathOf(sessionId))).toEqual(['taken over', 're: taken over']);
    });

    it('has each entry once when two stores work on its session', async () => {
      const second = await openStore(store.sql, { home: store.home });
      const { sessionId } = await newSession(store);
      for (let turn = 0; turn < 6; turn++) {
        await sessionOn(turn % 2 ? store : second, sessionId).turn(`turn ${turn}`);
        await Promise.all([store, second].map(({ exports }) => exports.getRollout({ sessionId })));
      }
      await second.stop();
      expect(entryLines(read(await pathOf(sessionId)))).toEqual(entryLines(await exported(store, sessionId)));
    });
  });

  describe('archiving', () => {
    const RULES = {
      writeGraceMinutes: 5,
      coldArchiveAfterDays: 30,
      retainNewestGlobal: 0,
      retainNewestPerCwd: 0,
    };
    const gc = async (profile, rules) =>
      (await store.gc.archiveSessions({ profile, ...RULES, ...rules })).archive;
    const aged = (profile, days, { cwd = '/a', length = 1 } = {}) =>
      sessionOf(
        store,
        Array(length).fill({ kind: prompt(`${days} days`), createdAt: new Date(Date.now() - days * DAY_MS) }),
        { profile, cwd },
      );
    const listed = async (profile, archived = false) =>
      (await store.sessions.listSessions({ profile, archived })).sessions.map(({ title }) => title);

    it('keeps the active, the newest and the recent, and a dry run reports the same', async () => {
      await sessionOn(store, await aged('rules', 90)).send('working');
      for (const days of [0, 1, 2, 3, 40, 50]) await aged('rules', days);
      for (const days of [60, 70, 80]) await aged('rules', days, { cwd: '/b' });
      await aged('untouched', 99);
      const rules = { retainNewestGlobal: 1, retainNewestPerCwd: 2 };
      const report = {
        scanned: 10,
        skippedActive: 2,
        keptNewestGlobal: 1,
        keptNewestPerCwd: 3,
        keptRecent: 1,
        wouldArchive: 3,
        errors: [],
      };

      expect(await gc('rules', rules)).toEqual({ ...report, archived: 0 });
      expect(await listed('rules', true)).toEqual([]);
      expect(await gc('rules', { ...rules, apply: true })).toEqual({ ...report, archived: 3 });
      expect(await listed('rules', true)).toEqual(['40 days', '50 days', '80 days']);
      expect([(await listed('rules')).length, await listed('untouched')]).toEqual([7, ['99 days']]);

      await gc('rules', { apply: true, coldArchiveAfterDays: 0, writeGraceMinutes: 0 });
      expect(await listed('rules')).toEqual(['90 days']);
    });

    it('compresses the rollout, and the session is still found, read and continued', async () => {
      const sessionId = await aged('cold', 40, { length: 450 });
      const session = sessionOn(store, sessionId);
      const plainPath = await pathOf(sessionId);
      const [lines, { updatedAt }] = [entryLines(read(plainPath)), await session.read()];
      await gc('cold', { apply: true });

      const path = await pathOf(sessionId);
      expect(path).toBe(`${dirname(plainPath)}/archive/${sessionId}.jsonl.gz`);
      expect([entryLines(read(path)), fs.existsSync(plainPath)]).toEqual([lines, false]);
      fs.appendFileSync(path, 'half a member');
      expect(entryLines(read(await pathOf(sessionId)))).toEqual(lines);
      expect((await store.sessions.findSession({ idPrefix: sessionId.slice(0, 8) })).session).toMatchObject({
        archived: true,
        updatedAt,
      });
      expect((await store.search.searchSessions({ profile: 'cold', query: 'days' })).hits).toHaveLength(1);

      await session.turn('back again');
      expect([await listed('cold'), await listed('cold', true)]).toEqual([['40 days'], []]);
      expect([await pathOf(sessionId), fs.existsSync(path)]).toEqual([plainPath, false]);
      expect(entryLines(read(plainPath))).toHaveLength(452);
    });

    it('never leaves a session archived that a message reached meanwhile', async () => {
      const ids = [];
      for (let days = 40; days < 46; days++) ids.push(await aged('racing', days));
      await Promise.all([
        gc('racing', { apply: true }),
        ...ids.map((id) => sessionOn(store, id).send('hello')),
      ]);
      expect([(await listed('racing')).length, await listed('racing', true)]).toEqual([6, []]);
    });
  });
});
