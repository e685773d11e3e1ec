import { join } from 'node:path';
import { commandTargetOf, runSlashCommand, SessionHandle, TaskList } from '@coppice/client';
import { NewSession } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { call, results } from '../support/agent-script';
import { commitFiles } from '../support/project';

export function testTasks(world) {
  const cli = (...args) => world.cluster.cli(['tasks', ...args]);
  const json = async (...args) => (await cli(...args, '--json')).json;
  const add = async (...args) => String((await json('add', ...args)).number);

  test('the command line, /tasks and the agent share one list, and a stale edit is a conflict', async () => {
    const number = await add('Renew the certificate', '--due', '2020-01-01 09:00Z');
    const { id, session } = await world.converse();
    const said = [];
    const target = commandTargetOf(new SessionHandle(world.link, id), session);
    const slash = (text) =>
      runSlashCommand({ link: world.link, target, ui: {}, say: (line) => said.push(line) }, 'tasks', text);
    await slash('ADD Book the venue --due in 2d');
    await slash(`edit #${number} Renew both certificates`);
    await slash('');
    expect(said[2]).toMatch(
      /^- #\d+ Renew both certificates \(open, was due 20.*\n- #\d+ Book the venue \(open, due 2/,
    );
    await expect(slash(`due ${number} soon`)).rejects.toThrow(/"soon" is no time/);
    expect((await cli('done', number, '--revision', '1')).stderr).toMatch(
      /has changed meanwhile, and is at revision 2/,
    );

    const update = (revision) =>
      call('tasks', { action: 'update', number: Number(number), revision, state: 'done' });
    world.model.callTools([
      call('tasks', { action: 'list' }),
      update(1),
      update(2),
      call('tasks', { action: 'add', text: 'Tell the team', due: 'tomorrow' }),
    ]);
    world.model.replyWith('Done');
    const handle = new SessionHandle(world.link, id);
    await handle.wait(await handle.send({ text: 'See to my list', attachments: [] }));
    expect(results(world.model.lastRequest)).toEqual(
      [
        /both certificates .*revision 2/,
        /has changed meanwhile/,
        /\(done\), revision 3/,
        /Added #\d+ Tell the team/,
      ].map((text) => expect.stringMatching(text)),
    );
    expect((await json()).tasks).toMatchObject([
      { text: 'Tell the team', createdBy: 'owner', sessionIds: [] },
      { text: 'Book the venue' },
    ]);
    expect(await json('show', number)).toMatchObject({ state: 'done', sessionIds: [id] });
  });

  test('two starts at once give one session, in a worktree; a stale or a refused one changes nothing', async () => {
    const list = new TaskList(world.link, world.profile);
    const task = await list.add('Mend the build');
    const inWorktree = (cwd) => NewSession.create({ cwd, worktree: {} });
    await expect(list.start(task, inWorktree(world.newDirectory()))).rejects.toThrow(/git/);
    const edited = await list.update(task, { text: 'Mend the tests' });
    const cwd = commitFiles(world.newDirectory(), { 'a.txt': 'a' });
    await expect(list.start(task, inWorktree(cwd))).rejects.toThrow(/has changed meanwhile/);

    world.model.replyWith('Mended');
    const [first, second] = await Promise.all([
      list.start(edited, inWorktree(cwd)),
      list.start(edited, inWorktree(cwd)),
    ]);
    expect(second.session).toMatchObject({ id: first.session.id, title: 'Mend the tests', project: cwd });
    expect((await new SessionHandle(world.link, first.session.id).wait(first)).answer).toBe('Mended');

    world.model.replyWith('Again');
    const { sessionId, answer } = await json('start', String(task.number), '--cwd', cwd);
    expect(answer).toBe('Again');
    expect(await json('show', String(task.number))).toMatchObject({
      taskId: String(task.number),
      state: 'started',
      sessionIds: [first.session.id, sessionId],
    });
  });

  test('a backup has the tasks with their sessions, and its residents come back paused', async () => {
    const [from, into] = [
      ['--profile', 'planner'],
      ['--profile', 'copy'],
    ];
    const path = join(world.newDirectory(), 'backup');
    await world.cluster.cli(['profile', 'create', 'planner']);
    world.cluster.writeConfig(world.config(), 'planner');
    for (const text of ['Gone', 'Zwei\nZeilen', 'Started']) await add(text, '--due', '2030-01-01', ...from);
    await cli('remove', '1', ...from);
    world.model.replyWith('Begun');
    await cli('start', '3', ...from);
    await world.cluster.cli(['resident', 'add', 'keeper', 'Watch', '--cron', '@yearly', ...from]);
    await world.cluster.cli(['profile', 'backup', path, ...from]);

    const restore = async () =>
      (await world.cluster.cli(['profile', 'restore', path, ...into, '--json'])).json.sessions;
    const { newIds, ...restored } = await restore();
    expect([restored, await restore()]).toMatchObject([
      { tasks: 2, residents: ['keeper'] },
      { tasks: 0, residents: [] },
    ]);
    const { tasks } = await json(...from);
    expect((await json(...into)).tasks).toEqual(
      tasks.map((task) => ({ ...task, sessionIds: task.sessionIds.map((id) => newIds[id]) })),
    );
    expect((await world.cluster.cli(['resident', 'list', ...into])).stdout).toMatch(
      /keeper .* paused[^]*restored from a backup/,
    );
    expect((await world.cluster.cli(['resident', 'resume', 'keeper', ...into])).stdout).toMatch(
      /sleeps until 2/,
    );
  });
}
