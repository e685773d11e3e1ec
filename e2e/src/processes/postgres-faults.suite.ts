import { statSync } from 'node:fs';
import { join } from 'node:path';
import { withStackDatabase } from '@coppice/testing';
import { describe, expect, test } from 'vitest';
import { FULL, submitOnce } from '../support/full-disk';

/** Faults that a test makes in a stack's database. */
export function testPostgresFaults(world) {
  describe('a full disk, on the stack', () => {
    const onPostgres = (statements) => withStackDatabase(world.cluster, (sql) => sql.unsafe(statements));

    // Events are the last thing that a change writes, so it fails with its other rows already written.
    const fillDisk = () =>
      onPostgres(`
      create function no_space() returns trigger language plpgsql as
        $$ begin raise disk_full using message = 'No space left on device'; end $$;
      create trigger no_space after insert on events execute function no_space()`);
    const freeSpace = () => onPostgres('drop trigger no_space on events; drop function no_space');

    test('the home has room set aside', () => {
      expect(statSync(join(world.cluster.home, 'reserve')).size).toBe(32 * 2 ** 20);
    });

    test('an input is refused and leaves nothing behind, and can be sent again', async () => {
      const session = await world.converse();
      await fillDisk();
      await expect(submitOnce(world, session, 'hello')).rejects.toMatchObject(FULL);
      expect(await session.transcript()).toEqual([]);

      await freeSpace();
      world.model.replyWith('Hi');
      expect((await session.turn('hello', { submissionId: 'hello' })).answer).toBe('Hi');
      expect(await session.transcript()).toEqual(['user: hello', 'model: Hi']);
    });

    test('a run keeps its reply and waits, its watchers and the status say why, and it goes on', async () => {
      const { cluster, model } = world;
      const session = await world.converse();
      const reply = model.holdAfter();
      const chat = cluster.spawnCli(['chat', '--session', session.id, 'write it']);
      await reply.reached;
      await fillDisk();
      reply.release('Written');

      await chat.printed('disk is full');
      const late = cluster.spawnCli(['session', 'watch', session.id, '--stream-json', '--until-idle']);
      await late.printed(/"type":"holdup".*"code":"storage-full"/);
      expect((await cluster.cli(['gateway', 'status'])).stdout).toMatch(
        /turn-runner.*disk is full: 1 run waits/,
      );
      expect(await session.transcript()).toEqual(['user: write it']);

      await freeSpace();
      const { exitCode, stdout, stderr } = await chat.result;
      expect({ exitCode, stdout }).toEqual({ exitCode: 0, stdout: 'Written\n' });
      expect(stderr.match(/disk is full/g)).toHaveLength(1);
      expect(await session.transcript()).toEqual(['user: write it', 'model: Written']);
      expect(model.requests).toHaveLength(1);
      await cluster.ready();
    });

    describe('is not the only way for the database to refuse', () => {
      const refuse = (table, when) =>
        onPostgres(`
        create function refuse() returns trigger language plpgsql as $$ begin raise 'The index is corrupt'; end $$;
        create trigger refuse before insert on ${table} for each row when (${when}) execute function refuse()`);
      const mend = () => onPostgres('set client_min_messages = warning; drop function refuse cascade');
      const CAUSE = "The session store refused this run's work: The index is corrupt";

      test.each([
        ['claim', 'runs', "new.state = 'running'"],
        ['instructions', 'session_instructions', 'true'],
        ['reply', 'entries', "new.kind = 'assistantMessage'"],
      ])(
        'a run whose %s is refused fails with the cause, and the session goes on',
        async (_, table, when) => {
          world.model.respondBy(() => 'Hi');
          const session = await world.converse();
          await refuse(table, when);
          const result = await session.turn('hello').finally(mend);
          expect(result).toMatchObject({ outcome: 'failed', problem: CAUSE });
          expect((await session.turn('again')).answer).toBe('Hi');
        },
      );

      test("where even the failure can't be stored, watchers hear the cause, and the run goes on later", async () => {
        world.model.replyWith('Hi');
        const session = await world.converse();
        await refuse('runs', "new.state <> 'queued'");
        const chat = world.cluster.spawnCli(['chat', '--session', session.id, 'hello']);
        await chat.printed(CAUSE);
        // A failure may still be on its way.
        await onPostgres(`
        drop trigger refuse on runs;
        create trigger refuse before insert on runs for each row when (new.state = 'failed') execute function refuse()`);
        expect(await chat.result.finally(mend)).toMatchObject({ exitCode: 0, stdout: 'Hi\n' });
      });
    });
  });

  test('a gc that is killed half way leaves a fork whole, and the next one finishes', async () => {
    world.model.respondBy(({ prompt }) => `re: ${prompt}`);
    const { sessionId } = (await world.cluster.cli(['chat', '--json', 'one'])).json;
    await world.cluster.cli(['chat', '--session', sessionId, 'two']);
    const scope = { $case: 'atEntryId', atEntryId: 2 };
    const { session: fork } = await world.link.call(({ tree }) => tree.forkSession({ sessionId, scope }));
    await world.link.call(({ sessions }) => sessions.deleteSession({ sessionId }));

    await withStackDatabase(world.cluster, async (sql) => {
      await sql`update sessions set deleted_at = now() - interval '1 hour' where id = ${sessionId}`;
      await sql.begin(async (holding) => {
        // gc deletes these after the entries.
        await holding`select from runs where session_id = ${sessionId} for update`;
        const leaving = new AbortController();
        const killed = world.link.client.admin
          .runGc({ apply: true }, { signal: leaving.signal })
          .catch(() => undefined);
        while ((await sql`select from pg_stat_activity where wait_event_type = 'Lock'`).length === 0);
        await Promise.all(['gc', 'session-store'].map((service) => world.cluster.crash(service)));
        leaving.abort();
        await killed;
      });
      await world.cluster.ready();
      expect(await sql`select from entries where owner_id = ${sessionId}`).toHaveLength(2);
      expect(await sql`select from events where session_id = ${sessionId}`).not.toHaveLength(0);
      await world.link.call(({ admin }) => admin.runGc({ apply: true }));
      expect(await sql`select from events where session_id = ${sessionId}`).toHaveLength(0);
    });

    await world.cluster.cli(['chat', '--session', fork.id, 'three']);
    expect(world.model.lastRequest.messages.map(({ text }) => text)).toEqual(['one', 're: one', 'three']);
  });
}
