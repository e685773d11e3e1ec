import { randomBytes } from 'node:crypto';
import { existsSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { readRecord } from '@coppice/profile/gateway-record';
import { findHome } from '@coppice/profile/home';
import { makeTempDir, untilEnded } from '@coppice/testing';
import { describe, expect, test } from 'vitest';
import { FULL, submitOnce } from './support/full-disk';
import { useWorld } from './support/world';

describe('a full disk, embedded', () => {
  const controlDir = makeTempDir();
  const watchedDisk = new URL(
    '../../libs/embedded-postgres/src/test-support/watched-disk.cjs',
    import.meta.url,
  );
  const world = useWorld('embedded', () => ({
    env: {
      NODE_OPTIONS: `--require ${JSON.stringify(fileURLToPath(watchedDisk))}`,
      DISK_CONTROL_DIR: controlDir,
    },
  }));
  // Postgres outlives a table that can't grow, but not a write-ahead log that can't be written.
  const [TABLES, ALL_BUT_TABLES] = [/\/base\//, /^(?!.*\/base\/)/];
  const fillDisk = (paths) => writeFileSync(join(controlDir, 'full'), paths.source);
  const freeSpace = () => rmSync(join(controlDir, 'full'));

  test("when a table can't grow, an input is refused, and the same process takes it later", async () => {
    const session = await world.converse();
    const text = randomBytes(20_000).toString('base64');
    const request = { sessionId: session.id, submissionId: 'large', message: { text } };
    fillDisk(TABLES);
    await expect(world.link.client.inputs.submitInput(request)).rejects.toMatchObject(FULL);
    expect(await session.transcript()).toEqual([]);

    freeSpace();
    world.model.replyWith('Hi');
    expect((await session.turn(text, { submissionId: 'large' })).answer).toBe('Hi');
    expect(await session.transcript()).toEqual([`user: ${text}`, 'model: Hi']);
  });

  test('when the logs have no room, an input is refused, and the process ends and leaves word', async () => {
    const session = await world.converse();
    fillDisk(ALL_BUT_TABLES);
    await expect(submitOnce(world, session, 'hello')).rejects.toMatchObject(FULL);

    await untilEnded([readRecord(findHome(world.cluster.env))]);
    expect((await world.cluster.cli(['gateway', 'status'])).stdout).toEqual(FULL.message);

    freeSpace();
    await world.cluster.start();
    expect(await session.transcript()).toEqual([]);
    world.model.replyWith('Hi');
    expect((await session.turn('hello', { submissionId: 'hello' })).answer).toBe('Hi');
    expect(await session.transcript()).toEqual(['user: hello', 'model: Hi']);
  });

  test('a waiting command is told, and the run goes on at the next start', async () => {
    const { cluster, model } = world;
    const session = await world.converse();
    const reply = model.holdAfter('Never');
    const chat = cluster.spawnCli(['chat', '--session', session.id, 'write it']);
    await chat.printed('Never');
    fillDisk(ALL_BUT_TABLES);
    reply.release(' stored');

    const { exitCode, stderr } = await chat.result;
    expect({ exitCode, stderr }).toEqual({ exitCode: 7, stderr: FULL.message });
    expect(stderr).toContain("is stored, so don't send it again");

    freeSpace();
    model.replyWith('Written');
    await cluster.start();
    await session.until(() => session.entries.length === 2);
    expect(await session.transcript()).toEqual(['user: write it', 'model: Written']);
  });

  test('a backup, a delete and gc still work, on the room that was set aside', async () => {
    const { cluster } = world;
    const { id } = await world.converse();
    await world.endConversations();
    const reserve = join(cluster.home, 'reserve');
    expect(existsSync(reserve)).toBe(true);
    writeFileSync(join(controlDir, 'reserve-helps'), '');
    // The commands themselves have another disk.
    const env = { NODE_OPTIONS: undefined };
    for (const words of ['profile backup saved.tar.gz', `session delete ${id}`, 'gc --apply']) {
      writeFileSync(reserve, '');
      fillDisk(/./);
      expect(await cluster.cli(words.split(' '), { env })).toMatchObject({ exitCode: 0 });
      expect(existsSync(reserve)).toBe(false);
    }
  });

  test('a start that has no room names the disk', async () => {
    const { cluster } = world;
    await cluster.terminate('gateway');
    const draft = join(cluster.home, 'gateway.json.draft');
    symlinkSync('/dev/full', draft);
    const { stderr } = await cluster.cli(['session', 'list']);
    rmSync(draft, { force: true });
    expect(stderr).toContain(`The disk that holds ${cluster.home} is full. Free some space`);
  });
});
