import { existsSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { listSessions, SessionHandle, startAttempts } from '@coppice/client';
import { ProblemCode, SessionKind } from '@coppice/protocol';
import { expect, onTestFinished, test } from 'vitest';
import { call, respondByPrompt } from '../support/agent-script';
import { eventually } from '../support/eventually';
import { commitFiles, filesIn, git, gitState, putFiles } from '../support/project';

const bash = (command) => call('bash', { command });
const lines = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}\n`).join('');
const paths = ({ files }) => files.map(({ path }) => path);

/** Worktrees, landing and attempts, through the API. */
export function testWorktrees(world) {
  const repository = (files = { a: lines(20) }) => commitFiles(world.newDirectory(), files);

  async function work(handle, ...calls) {
    for (const each of calls) world.model.callTools([each]);
    world.model.replyWith('Done');
    const { run, session } = await handle.wait(await handle.send({ text: 'Do the work', attachments: [] }));
    expect([run.problem, run.warnings]).toEqual([undefined, []]);
    return session;
  }

  async function inWorktree(source, worktree = {}) {
    const { id, session } = await world.converse({ cwd: source, worktree });
    return { handle: new SessionHandle(world.link, id), ...session.worktree, cwd: session.cwd };
  }

  test('a worktree begins as a dirty checkout stands, and lands beside the work of the person', async () => {
    const source = repository({
      ...{ a: lines(20), 'app/moved': lines(5), crlf: 'one\r\ntwo\r\n', lock: '1\n', '.env.local': 'KEY=' },
      ...{ '.gitignore': '*.conf\nset-up\n', '.worktreeinclude': '\uFEFFlocal.conf\r\n' },
    });
    putFiles(source, {
      staged: 'staged',
      'local.conf': 'mine',
      'other.conf': '',
      '.env': 'KEY=1',
      '.env.local': 'KEY=2',
    });
    git(source, 'add', 'staged');
    putFiles(source, { untracked: 'new', a: lines(21) });
    const [files, state] = [filesIn(source), gitState(source)];
    const { handle, path, branch, cwd } = await inWorktree(join(source, 'app'), { branch: 'fix' });
    const { 'other.conf': _, ...brought } = files;
    expect([branch, cwd, filesIn(path)]).toEqual(['coppice/fix', join(path, 'app'), brought]);
    world.configure({ worktree: { setup: 'cd ..; cp local.conf set-up; echo 2 > lock' } });

    await work(
      handle,
      bash(
        "mv moved renamed; cd ..; sed -i 's/line 1$/first/' a; sed -i s/two/2/ crlf; chmod +x untracked; echo k > new.pem",
      ),
    );
    expect([filesIn(source), gitState(source), filesIn(path)['set-up']]).toEqual([files, state, 'mine']);
    expect(git(source, 'log', '--format=%s', branch).split('\n')).toEqual([
      'Do the work',
      'Set the worktree up',
      'Uncommitted work when the worktree began',
      'First',
    ]);
    expect([
      git(source, 'show', `${branch}:.env.local`),
      git(source, 'ls-tree', branch, '.env', 'new.pem'),
    ]).toEqual(['KEY=', '']);
    expect((await listSessions(world.link, { cwd: join(source, 'app') }).all()).map(({ id }) => id)).toEqual([
      handle.id,
    ]);

    putFiles(source, { a: lines(21).replace('line 20', 'by hand'), 'app/moved': lines(6) });
    const edited = filesIn(source, { modes: true });
    const preview = await handle.worktree.previewLanding();
    expect(preview).toMatchObject({
      conflicts: [],
      leftOut: [{ path: 'new.pem', reason: 'it holds secrets' }],
    });
    expect([paths(preview), preview.files[0].diff]).toEqual([
      ['a', 'app/renamed', 'crlf', 'untracked'],
      expect.stringContaining('+first'),
    ]);
    expect(filesIn(source, { modes: true })).toEqual(edited);

    const both = await Promise.allSettled([handle.worktree.land(), handle.worktree.land()]);
    expect(both.flatMap(({ value }) => value?.files ?? [])).toHaveLength(4);
    const { 'app/moved': moved, ...rest } = edited;
    expect(filesIn(source, { modes: true })).toEqual({
      ...{ ...rest, a: rest.a.replace('line 1\n', 'first\n'), 'app/renamed': moved },
      ...{ crlf: '644 one\r\n2\r\n', untracked: '755 new' },
    });
    expect([gitState(source), (await handle.read()).worktree.landed]).toEqual([state, true]);
    expect(paths(await handle.worktree.land())).toEqual([]);

    await handle.worktree.land({ undo: true });
    expect(filesIn(source, { modes: true })).toEqual(edited);
    expect(paths(await handle.worktree.land())).toHaveLength(4);
    await work(handle, bash('echo more > ../later'));
    expect(paths(await handle.worktree.land())).toEqual(['later']);
    putFiles(source, { later: 'by hand' });
    expect((await handle.worktree.land({ undo: true })).conflicts).toEqual(['later']);
    expect(filesIn(source).later).toBe('by hand');
  });

  test('what is private stays off the branch and is never landed over, however git holds it', async () => {
    const source = repository({ hidden: lines(20), 'later-hidden': lines(20) });
    putFiles(source, { hidden: 'password', '.env': 'KEY=1', denied: 'private' });
    git(source, 'add', '.env');
    git(source, 'update-index', '--assume-unchanged', 'hidden');
    const rules = join(world.cluster.home, 'profiles/default/approvals.yml');
    putFiles('/', { [rules]: `deny: [{ tool: read, path: ${source}/denied }]` });
    onTestFinished(() => rmSync(rules));
    const { handle, path, branch } = await inWorktree(source);
    expect([filesIn(path), git(source, 'diff', 'HEAD', branch)]).toEqual([filesIn(source), '']);

    await work(handle, bash("sed -i 's/line 1$/first/' later-hidden"));
    git(source, 'update-index', '--skip-worktree', 'later-hidden');
    putFiles(source, { 'later-hidden': lines(21), 'later.pem': 'key' });
    git(source, 'add', 'later.pem');
    expect((await handle.worktree.land()).conflicts).toEqual(['later-hidden']);
    await handle.worktree.resolveConflicts();
    expect(git(source, 'diff', '--name-only', 'HEAD', branch)).toBe('later-hidden');
  });

  test('a staged secret stays off the first branch of a repository with no commit', async () => {
    const source = world.newDirectory();
    git(source, 'init', '--quiet');
    putFiles(source, { a: '', '.env': 'KEY=1' });
    git(source, 'add', '--all');
    expect(git(source, 'ls-tree', '--name-only', (await inWorktree(source)).branch)).toBe('a');
  });

  test("a filter that the agent turns on doesn't run", async () => {
    const source = repository();
    git(source, 'config', 'filter.strip.clean', 'sh strip.sh');
    const { handle, path } = await inWorktree(source);
    putFiles(path, {
      'strip.sh': 'touch ran; cat',
      '.gitattributes': 'a filter=strip',
      a: lines(20).toUpperCase(),
    });
    await expect(handle.worktree.land()).rejects.toThrow('a has the git filter strip');
    expect(existsSync(join(path, 'ran'))).toBe(false);
  });

  test('a file is brought only from where it was, and no symlink leads the copy elsewhere', async () => {
    const [source, elsewhere] = [repository(), world.newDirectory()];
    putFiles(source, { 'keys/id_rsa': 'mine' });
    putFiles(elsewhere, { id_rsa: 'hidden' });
    const { handle, path } = await inWorktree(source);
    await handle.worktree.discard();
    rmSync(join(source, 'keys'), { recursive: true });
    symlinkSync(elsewhere, join(source, 'keys'));
    await work(handle);
    expect(Object.keys(filesIn(path))).toEqual(['a']);
  });

  test("what is made by hand before the setup lands, and a submodule's files hold off a discard", async () => {
    const source = repository();
    git(source, 'update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},lib`);
    world.configure({ worktree: { setup: 'true' } });
    const { handle, path } = await inWorktree(source);
    putFiles(path, { 'by-hand': 'text', 'lib/work': 'text' });
    await work(handle);
    expect(await handle.worktree.land()).toMatchObject({
      files: [{ path: 'by-hand' }],
      leftOut: [{ path: 'lib' }],
    });
    await expect(handle.worktree.discard()).rejects.toThrow('lib (it is a repository of its own)');
    renameSync(source, join(world.newDirectory(), 'moved'));
    await expect(handle.worktree.land()).rejects.toThrow(`The repository at ${source} is gone`);
  });

  test('a fork of a session in a worktree rewinds what that changed above its directory', async () => {
    const source = repository({ lock: 'old\n', 'app/a': '' });
    const { handle, path } = await inWorktree(join(source, 'app'));
    await work(handle, bash('echo new > ../lock'));
    for (const worktree of [{}, undefined]) {
      const { session } = await handle.tree.fork({ worktree });
      expect(filesIn(path).lock).toBe('new\n');
      const { path: top, branch } = session.worktree;
      const tip = git(source, 'rev-parse', branch);
      await new SessionHandle(world.link, session.id).tree.rewind({ entryId: 0, apply: true });
      expect([filesIn(top).lock, git(source, 'rev-parse', branch)]).toEqual(['old\n', tip]);
    }
  });

  test('a session that leaves its worktree hears where its work is', async () => {
    const source = repository();
    const { handle, branch, id } = await inWorktree(source);
    await work(handle, bash('touch made'));
    const stays = `hasn't landed, and stays on the branch ${branch}.`;
    expect((await world.cluster.cli(['session', 'move', id, source])).stdout).toContain(stays);
    await work(handle);
    expect(JSON.stringify(world.model.lastRequest.messages)).toContain(stays);
  });

  test('a conflict changes nothing, until the agent has resolved it in its worktree', async () => {
    const source = repository({ a: 'old\n', b: 'old\n', '.gitignore': 'ignored\n' });
    const { handle, path } = await inWorktree(source);
    await work(handle, bash('echo agent > a; echo agent > b'));
    putFiles(source, { a: 'person\n', c: 'person\n' });
    const files = filesIn(source);
    expect((await handle.worktree.land()).conflicts).toEqual(['a']);
    expect(filesIn(source)).toEqual(files);

    world.model.replyWith('I did nothing');
    await handle.wait((await handle.worktree.resolveConflicts()).status);
    expect(world.model.lastRequest.messages.at(-1).text).toContain('These files conflict:\n\n- a\n');
    expect(filesIn(path)).toMatchObject({
      a: expect.stringMatching(/^<{7} .*\nagent\n={7}\nperson\n>{7}/),
      c: 'person\n',
    });
    expect((await handle.worktree.land()).conflicts).toEqual(['a']);

    await work(handle, bash('echo both > a; rm .gitignore; echo agent > ignored'));
    putFiles(source, { ignored: 'person' });
    expect((await handle.worktree.land()).conflicts).toEqual(['ignored']);
    rmSync(join(source, 'ignored'));
    await handle.worktree.land();
    expect(filesIn(source)).toEqual({ a: 'both\n', b: 'agent\n', c: 'person\n', ignored: 'agent\n' });

    // A fork from before all that mustn't take the person's side back out.
    const { session } = await handle.tree.fork({
      scope: { $case: 'beforeEntryId', beforeEntryId: 1 },
      worktree: {},
    });
    expect(await new SessionHandle(world.link, session.id).worktree.previewLanding()).toMatchObject({
      files: [],
      conflicts: [],
    });
  });

  test('a fork has the files as they were at its entry, and lands where its source does', async () => {
    const source = repository();
    const handle = new SessionHandle(world.link, (await world.converse({ cwd: source })).id);
    const { leafId } = await work(handle, bash('echo one > made; mkdir d; echo x > d/x'));
    const atEntry = filesIn(source);
    await work(handle, bash('echo two > made; rm -r a d; ln -s made d; touch later; echo k > late.pem'));
    const forked = await handle.tree.fork({ scope: { $case: 'atEntryId', atEntryId: leafId }, worktree: {} });
    expect([filesIn(forked.session.cwd), forked.notRewound]).toEqual([
      { ...atEntry, 'late.pem': 'k\n' },
      [{ path: 'late.pem', reason: 'it holds secrets' }],
    ]);

    const fork = new SessionHandle(world.link, forked.session.id);
    await work(fork, bash('echo fork > first'));
    const second = new SessionHandle(world.link, (await fork.tree.fork({ worktree: {} })).session.id);
    await work(second, bash('echo fork > second'));
    expect(paths(await second.changes.files().page())).toEqual(['first', 'second']);
    expect(paths(await second.worktree.land())).toEqual(['first', 'second']);
    expect(filesIn(source)).toMatchObject({ made: 'two\n', first: 'fork\n', second: 'fork\n' });
  });

  test('a discard and gc keep the work on the branch, and the session gets its worktree back', async () => {
    const source = repository();
    const { handle, path, branch, id } = await inWorktree(source);
    await work(handle, bash('echo agent > made'));
    putFiles(path, { 'by-hand': 'text', '.env': 'KEY=only here' });
    await expect(handle.worktree.discard()).rejects.toThrow(
      /Only the worktree has these files.*\.env \(it holds secrets\)/,
    );

    const record = join(source, '.git/coppice', id, 'worktree.json');
    putFiles('/', {
      [record]: JSON.stringify({ ...JSON.parse(filesIn(join(record, '..'))['worktree.json']), usedAtMs: 0 }),
    });
    const gc = async (apply) =>
      (await world.link.call(({ admin }) => admin.runGc({ apply }))).report.worktrees;
    expect(await gc(true)).toEqual({ removed: [], kept: [expect.stringContaining('.env')] });
    rmSync(join(path, '.env'));
    expect([(await gc(false)).removed, existsSync(path)]).toEqual([[path], true]);
    expect([(await gc(true)).removed, existsSync(path)]).toEqual([[path], false]);
    expect([
      git(source, 'show', `${branch}:by-hand`),
      git(source, 'worktree', 'list').split('\n').length,
    ]).toEqual(['text', 1]);

    await work(handle, bash('cat made by-hand > both'));
    rmSync(path, { recursive: true });
    await work(handle, bash('cp both copy'));
    expect((await handle.worktree.discard()).worktree.discarded).toBe(true);
    git(source, 'branch', '-D', branch);
    expect([paths(await handle.worktree.land()), existsSync(path)]).toEqual([
      ['both', 'by-hand', 'copy', 'made'],
      false,
    ]);
    expect(filesIn(source).copy).toBe('agent\ntext');
  });

  test('attempts are checked, each in its worktree, and a later turn is checked again', async () => {
    const source = repository();
    const handle = new SessionHandle(world.link, (await world.converse({ cwd: source })).id);
    await work(handle, bash('echo earlier > earlier'));
    let tries = 0;
    respondByPrompt(world.model, {
      Try: ({ messages }) =>
        messages.at(-1).role === 'user' ? { toolCalls: [bash(`echo ${++tries} > answer`)] } : 'Tried',
    });
    const options = {
      start: { $case: 'sourceId', sourceId: handle.id },
      message: { text: 'Try' },
      count: 2,
      check: 'grep 2 answer',
      submissionId: 'once',
    };
    const started = await startAttempts(world.link, options);
    expect((await startAttempts(world.link, options)).map(({ session }) => session.id)).toEqual(
      started[0].session.attempt.sessionIds,
    );
    const checked = (id) =>
      eventually(async () => {
        const session = await new SessionHandle(world.link, id).read();
        return session.attempt.checkPassed !== undefined && session;
      });
    const attempts = await Promise.all(started.map(({ session }) => checked(session.id)));
    expect(attempts.map(({ cwd, attempt }) => `${filesIn(cwd).answer}${attempt.checkPassed}`).sort()).toEqual(
      ['1\nfalse', '2\ntrue'],
    );
    expect(attempts[0]).toMatchObject({ parentId: handle.id, changeSize: { files: 1, linesAdded: 1 } });

    const failed = new SessionHandle(world.link, attempts.find(({ attempt }) => !attempt.checkPassed).id);
    await work(failed, bash('echo 2 > answer'));
    expect(JSON.stringify(world.model.lastRequest.messages)).toContain('The check `grep 2 answer` failed.');
    expect((await checked(failed.id)).attempt.checkPassed).toBe(true);
    expect(paths(await failed.worktree.land())).toEqual(['answer']);
    await expect(startAttempts(world.link, { ...options, count: 17 })).rejects.toThrow('up to 16 attempts');
  });

  test("an agent in a worktree leaves its parent's files alone, and can be landed", async () => {
    const source = repository();
    const session = await world.converse({ cwd: source });
    respondByPrompt(world.model, {
      Split: [call('task', { prompt: 'Part', worktree: true })],
      Part: [bash('touch part')],
    });
    expect((await session.turn('Split')).answer).toMatch(/on the git branch coppice\/part-\w{8}/);
    expect(existsSync(join(source, 'part'))).toBe(false);
    const [agent] = await listSessions(world.link, { cwd: source, kinds: [SessionKind.SPAWNED] }).all();
    expect(paths(await new SessionHandle(world.link, agent.id).worktree.land())).toEqual(['part']);
  });

  test('a failed setup fails the turn with its output, and is tried again', async () => {
    world.configure({ worktree: { setup: 'echo no network | tee a half; exit 1' } });
    const { handle, path } = await inWorktree(repository());
    const { run } = await handle.wait(await handle.send({ text: 'Go', attachments: [] }));
    expect(run.problem.message).toMatch(
      /setup, `echo no network \| tee a half; exit 1`, failed.*\nno network/,
    );
    expect(paths(await handle.worktree.previewLanding())).toEqual([]);
    world.configure({ worktree: { setup: 'touch whole' } });
    world.model.replyWith('Done');
    expect((await handle.wait(await handle.continue())).answer).toBe('Done');
    putFiles(path, { 'by-hand': 'text' });
    expect(paths(await handle.worktree.land())).toEqual(['by-hand']);
  });

  test("what a stopped setup has changed doesn't land", async () => {
    world.configure({ worktree: { setup: 'touch half; sleep 600' } });
    const { handle, path } = await inWorktree(repository());
    const status = await handle.send({ text: 'Go', attachments: [] });
    await eventually(async () => existsSync(join(path, 'half')));
    await handle.abort((await handle.read()).activeRun.id);
    await handle.wait(status);
    expect(paths(await handle.worktree.land())).toEqual([]);
  });

  test('a repository with no commit, a shallow one and one with a filter work', async () => {
    const empty = world.newDirectory();
    git(empty, 'init', '--quiet');
    putFiles(empty, { a: 'old\n' });
    const deep = repository({ a: 'older\n' });
    putFiles(deep, { a: 'old\n' });
    git(deep, 'commit', '-qam', 'Second');
    const shallow = world.newDirectory();
    git(shallow, 'clone', '--quiet', '--depth=1', `file://${deep}`, '.');
    // As with Git LFS, what is committed differs from the working file.
    const filtered = world.newDirectory();
    git(filtered, 'init', '--quiet');
    for (const side of ['clean', 'smudge']) git(filtered, 'config', `filter.turn.${side}`, 'tr a-z n-za-m');
    commitFiles(filtered, { a: 'old\n', '.gitattributes': 'a filter=turn\n' });
    await expect(inWorktree(filtered)).rejects.toThrow('git config --add coppice.trustedFilter turn');
    git(filtered, 'config', '--add', 'coppice.trustedFilter', 'turn');
    for (const source of [empty, shallow, filtered]) {
      const { handle } = await inWorktree(source);
      await work(handle, bash('echo new >> a'));
      expect((await handle.changes.files().all())[0].diff).toContain(' old\n+new');
      await handle.worktree.land();
      expect(filesIn(source).a).toBe('old\nnew\n');
    }
  });

  test('where none can be made, the reason comes before anything is', async () => {
    const [plain, bare, outer, taken] = [
      world.newDirectory(),
      world.newDirectory(),
      repository(),
      repository(),
    ];
    git(bare, 'init', '--quiet', '--bare');
    git(outer, '-c', 'protocol.file.allow=always', 'submodule', '--quiet', 'add', repository(), 'lib');
    git(taken, 'branch', 'coppice/fix');
    const refusals = [
      [plain, '', ProblemCode.WORKTREE_REFUSED, "isn't in a git repository"],
      [bare, '', ProblemCode.WORKTREE_REFUSED, 'is a bare repository'],
      [outer, '', ProblemCode.WORKTREE_REFUSED, 'has the submodule lib'],
      [taken, 'Fix', ProblemCode.CONFLICT, 'The branch coppice/fix exists'],
      [taken, '../a b', ProblemCode.INVALID_ARGUMENT, "can't name a git branch"],
    ];
    for (const [cwd, branch, code, words] of refusals) {
      await expect(inWorktree(cwd, { branch })).rejects.toMatchObject({
        code,
        message: expect.stringContaining(words),
      });
      expect([await listSessions(world.link, { cwd }).all(), existsSync(join(cwd, '.git/coppice'))]).toEqual([
        [],
        false,
      ]);
    }
    const { handle } = await inWorktree(join(outer, 'lib'));
    await work(handle, bash('touch inside'));
    expect([paths(await handle.worktree.land()), existsSync(join(outer, 'lib/inside'))]).toEqual([
      ['inside'],
      true,
    ]);
  });
}
