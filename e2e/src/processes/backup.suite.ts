import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { derivedId, ProblemCode } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { useWorld } from '../support/world';

const json = async ({ cluster }, ...args) => {
  const result = await cluster.cli([...args, '--json']);
  expect(result).toMatchObject({ exitCode: 0 });
  return result.json;
};

/** It comes first on its stack, since a backup takes every session. */
export function testBackupToStack(team) {
  const laptop = useWorld('in-process');

  test('from a laptop to the stack and back, with work under way', async () => {
    const [there, back] = ['there', 'back'].map((name) => join(laptop.cluster.workDir, name));
    const cwd = laptop.newDirectory();
    mkdirSync(join(laptop.cluster.home, 'profiles/default/memory'));
    writeFileSync(join(laptop.cluster.home, 'profiles/default/memory/USER.md'), 'Likes tea');
    laptop.model.replyWith('Hello');
    const { sessionId } = await json(laptop, 'chat', '--cwd', cwd, 'Hi');
    const fork = (await json(laptop, 'session', 'fork', sessionId)).sessionId;
    const reply = laptop.model.holdAfter('Working');
    await json(laptop, 'chat', '--session', fork, '--no-wait', 'Work');
    await reply.reached;
    await json(laptop, 'chat', '--session', fork, '--no-wait', 'Then this');

    expect(await json(laptop, 'profile', 'backup', there)).toMatchObject({
      sessions: 2,
      entries: 3,
      files: 2,
    });
    expect(statSync(there).mode & 0o777).toBe(0o600);
    expect((await laptop.cluster.cli(['profile', 'backup', there])).stderr).toContain('add --overwrite');
    await json(laptop, 'session', 'abort', fork);

    // As a client that shares no disk with the stack.
    const { address, token } = team.cluster.endpoint;
    const env = { COPPICE_GATEWAY: address, COPPICE_TOKEN: token };
    writeFileSync(back, readFileSync(there).subarray(0, -1));
    expect(await laptop.cluster.cli(['profile', 'restore', back], { env })).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('cut short'),
    });
    expect((await laptop.cluster.cli(['profile', 'restore', there], { env })).stdout).toBe(
      'Restored 2 sessions and 1 file into the profile "default".\n' +
        `Interrupted, with their queues held until you continue them: ${fork.slice(0, 8)}\n` +
        "Kept, though the backup's differ (--overwrite replaces them): config.yml\n",
    );
    expect(await json(team, 'session', 'show', fork)).toMatchObject({
      status: 'idle',
      pendingInputs: 1,
      queuesHeld: true,
    });
    team.model.replyWith('Done there');
    expect(await json(team, 'session', 'continue', fork)).toMatchObject({ answer: 'Done there' });
    expect(team.model.requests).toHaveLength(1);

    await laptop.cluster.cli(['profile', 'backup', back, '--overwrite'], { env });
    const { sessions } = await json(laptop, 'profile', 'restore', back, '--profile', 'home');
    const tree = await json(laptop, 'session', 'tree', sessions.newIds[fork], '--profile', 'home');
    expect(tree.entries).toEqual((await json(team, 'session', 'tree', fork)).entries);
    expect(JSON.stringify(tree.entries)).toContain('Done there');
    expect(readFileSync(join(laptop.cluster.home, 'profiles/home/memory/USER.md'), 'utf8')).toBe('Likes tea');
  });
}

export function testKilledRestore(laptop) {
  test('kill -9 in a restore leaves nothing, and the restore can be run again', async () => {
    const path = join(laptop.cluster.workDir, 'whole');
    const { session } = await laptop.link.client.sessions.createSession({
      session: { cwd: laptop.newDirectory() },
    });
    const saved = await json(laptop, 'profile', 'backup', path);
    const bytes = readFileSync(path);

    async function* killBeforeTheEnd() {
      yield { intoProfile: 'killed', chunk: bytes.subarray(0, -1) };
      // A tombstone is all that a client can see of a staged session.
      const sessionId = derivedId('restored', 'killed', session.id);
      const refusal = () =>
        laptop.link.client.sessions.getSession({ sessionId }).catch(({ message }) => message);
      while (!(await refusal()).includes('was deleted'));
      await laptop.cluster.crash('gateway');
    }
    await expect(laptop.link.client.backups.restoreProfile(killBeforeTheEnd())).rejects.toMatchObject({
      code: ProblemCode.UNAVAILABLE,
    });
    // A process that a command started would give the later tests' sessions a plain environment.
    await laptop.cluster.start();

    expect((await json(laptop, 'profile', 'list')).profiles).not.toContainEqual({ name: 'killed' });
    expect(await json(laptop, 'profile', 'restore', path, '--profile', 'killed')).toMatchObject({
      sessions: { added: saved.sessions, present: 0 },
    });
    expect((await json(laptop, 'session', 'list', '--profile', 'killed')).sessions).toHaveLength(
      saved.sessions,
    );
  });
}
