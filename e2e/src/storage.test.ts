import { randomBytes } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { uploadAttachment } from '@coppice/client';
import png from '@jimp/js-png';
import { expect, test } from 'vitest';
import { eventually } from './support/eventually';
import { ANY_MODE, useWorld } from './support/world';

const ON_POSTGRES = ANY_MODE === 'stack' ? 'stack' : 'in-process';
const world = useWorld(ON_POSTGRES);
const runGc = async () => (await world.link.call(({ admin }) => admin.runGc({}))).report;

test('50 images, a reply in 10,000 pieces and 20 forks take little more room than their content', async () => {
  const storedBytes = () =>
    world.withDatabase(async (sql) => {
      await eventually(
        async () => (await sql`select from sessions where followers_behind <> '{}'`).length === 0,
      );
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
