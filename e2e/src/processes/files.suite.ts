import { once } from 'node:events';
import { existsSync, watch } from 'node:fs';
import { join } from 'node:path';
import { SessionHandle, startSession } from '@coppice/client';
import { NewSession, Outcome } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { call, respondByPrompt } from '../support/agent-script';
import { eventually } from '../support/eventually';
import { commitFiles, filesIn, git, gitState, putFiles } from '../support/project';

const bash = (command) => call('bash', { command });
const numbered = (count, content) =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`file-${index}`, content]));
const REWRITE = bash('for file in file-*; do printf new > $file; done');

/** Kills the processes that write, as soon as the first of a folder's files has its new version. */
function crashAtFirstWrite(world, folder) {
  const watcher = watch(folder);
  return (async () => {
    while (!(await once(watcher, 'change'))[1]?.startsWith('file-'));
    watcher.close();
    await world.crashAndRecover('workspace-host');
  })();
}

/** Files under kill -9. */
export function testFilesAcrossCrashes(world) {
  async function rewritten(wanted) {
    world.configure({ tools: { longCommandSeconds: 3600 } });
    const session = await world.converse(wanted);
    world.model.callTools([REWRITE]);
    world.model.replyWith('Done');
    await session.turn('go on');
    return new SessionHandle(world.link, session.id);
  }

  test('ten unattended tasks in a dirty checkout give ten branches, each with only its own work', async () => {
    const cwd = commitFiles(world.newDirectory(), { shared: 'committed\n' });
    putFiles(cwd, { shared: 'uncommitted\n', untracked: 'mine' });
    const [files, state, signals] = [filesIn(cwd), gitState(cwd), world.newDirectory()];
    const names = Array.from({ length: 10 }, (_, index) => `task${index}`);
    // Half are in a command when the kill comes, and the others anywhere before or after theirs.
    const work = (name, index) =>
      `echo ${name} > ${name}; ${index % 2 ? `touch ${signals}/${name}; sleep 600` : 'true'}`;
    const replies = names.map((name, index) => [
      name,
      ({ messages }) => {
        if (messages.at(-1).role === 'user') return { toolCalls: [bash(work(name, index))] };
        const isUnsure = messages.at(-1).text.startsWith('Outcome unknown') && index % 2 === 0;
        return isUnsure ? { toolCalls: [bash(work(name, index))] } : 'Done';
      },
    ]);
    respondByPrompt(world.model, Object.fromEntries(replies));
    const wanted = NewSession.create({ cwd, worktree: {} });
    const started = await Promise.all(
      names.map((text) => startSession(world.link, wanted, { text, attachments: [] }, { unattended: true })),
    );
    await eventually(async () =>
      names.every((name, index) => index % 2 === 0 || existsSync(join(signals, name))),
    );
    await world.crashAndRecover('workspace-host');

    const handles = started.map(({ session }) => new SessionHandle(world.link, session.id));
    for (const [index, name] of names.entries()) {
      const { outcome, session } = await handles[index].wait(started[index]);
      const { branch } = session.worktree;
      expect([outcome, git(cwd, 'diff', '--name-only', `${branch}~`, branch)]).toEqual([
        Outcome.COMPLETED,
        name,
      ]);
      expect(git(cwd, 'diff', '--name-only', 'HEAD', `${branch}~`)).toBe('shared\nuntracked');
      // Even a command whose outcome is unknown has its changes on record.
      expect((await handles[index].changes.files({ stat: true }).all()).map(({ path }) => path)).toEqual([
        name,
      ]);
    }
    expect([filesIn(cwd), gitState(cwd)]).toEqual([files, state]);
    await Promise.all(handles.slice(0, 3).map(({ worktree }) => worktree.land()));
    expect(filesIn(cwd)).toEqual({ ...files, task0: 'task0\n', task1: 'task1\n', task2: 'task2\n' });
  });

  test('a landing and a rewind that are killed among their files are finished, and undone whole', async () => {
    const [old, worked] = [numbered(40, 'old'), numbered(40, 'new')];
    const [source, own] = [commitFiles(world.newDirectory(), old), commitFiles(world.newDirectory(), old)];
    const [inWorktree, inPlace] = [
      await rewritten({ cwd: source, worktree: {} }),
      await rewritten({ cwd: own }),
    ];

    const [landing] = await Promise.all([inWorktree.worktree.land(), crashAtFirstWrite(world, source)]);
    expect([filesIn(source), landing.files.length]).toEqual([worked, 40]);
    await inWorktree.worktree.land({ undo: true });
    expect(filesIn(source)).toEqual(old);

    putFiles(own, { 'file-0': 'by hand' });
    const files = { force: true, preview: await inPlace.tree.rewind({ entryId: 0 }) };
    const killed = crashAtFirstWrite(world, own);
    const started = await inPlace.tree.navigate({ entryId: 0, files });
    await killed;
    const { run } = await inPlace.tree.waitForNavigation(started);
    expect([filesIn(own), run.rewind.files.length]).toEqual([old, 40]);
    // Whoever lost the command's output asks again, and still learns how to undo it.
    const again = await world.cluster.cli(['session', 'rewind', inPlace.id, 'start', '--apply']);
    expect(again.stderr).toContain(`rewind ${inPlace.id.slice(0, 8)} ${run.rewind.undoEntryId} --apply`);
    await inPlace.tree.rewind({ entryId: run.rewind.undoEntryId, apply: true });
    expect(filesIn(own)).toEqual({ ...worked, 'file-0': 'by hand' });
  });
}
