import { randomBytes } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { uploadAttachment } from '@coppice/client';
import { withStackDatabase } from '@coppice/testing';
import { expect, test } from '@jest/globals';
import png from '@jimp/js-png';
import { useWorld } from './support/world';

const world = useWorld('stack');
const runGc = async (apply = false) => (await world.link.call(({ admin }) => admin.runGc({ apply }))).report;

test('50 images, a reply in 10,000 pieces and 20 forks take little more room than their content', async () => {
  const storedBytes = () =>
    withStackDatabase(world.cluster, async (sql) => {
      while ((await sql`select from sessions where followers_behind <> '{}'`).length > 0);
      const profiles = join(world.cluster.home, 'profiles');
      const files = readdirSync(profiles, { recursive: true }).map((name) => statSync(join(profiles, name)));
      return files.reduce((sum, { size }) => sum + size, (await runGc()).wal.databaseBytes);
    });
  const before = await storedBytes();

  const images = Array.from({ length: 50 }, () =>
    png().encode({ width: 128, height: 128, data: randomBytes(65_536) }),
  );
  const attachments = [];
  for (const bytes of images)
    attachments.push(
      await uploadAttachment(world.link, 'default', { name: 'a.png', mediaType: 'image/png', bytes }),
    );
  const pieces = Array.from({ length: 10_000 }, () => randomBytes(75).toString('base64'));
  world.model.replyWith({ text: pieces });
  const session = await world.converse();
  expect((await session.turn('look', { message: { text: 'look', attachments } })).answer).toHaveLength(
    1_000_000,
  );
  for (let forks = 0; forks < 20; forks++)
    await session.call(({ tree }) => tree.forkSession({ sessionId: session.id }));

  const contentBytes = images.reduce((sum, { length }) => sum + length, 1_000_000);
  expect((await storedBytes()) - before).toBeLessThan(2 * contentBytes);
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
    await runGc(true);
    expect(await sql`select from events where session_id = ${sessionId}`).toHaveLength(0);
  });

  await world.cluster.cli(['chat', '--session', fork.id, 'three']);
  expect(world.model.lastRequest.messages.map(({ text }) => text)).toEqual(['one', 're: one', 'three']);
});
