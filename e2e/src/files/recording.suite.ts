import { chmodSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SessionHandle } from '@coppice/client';
import { enumName, FileAction } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { call, task } from '../support/agent-script';
import { eventually } from '../support/eventually';
import { commitFiles, filesIn, git, putFiles } from '../support/project';

const bash = (command, rest) => call('bash', { command, ...rest });
const edit = (path, oldText, newText) => call('edit', { path, oldText, newText });
const waitFor = (path) => `until [ -e ${path} ]; do sleep 0.02; done`;
const lines = (count) => Array.from({ length: count }, (_, index) => `line ${index + 1}\n`).join('');

/** What commands, jobs and agents change is recorded, reviewed and put back. */
export function testRecording(world) {
  async function begin(files, { longCommandSeconds = 3600, cwd = world.newDirectory() } = {}) {
    world.configure({ tools: { longCommandSeconds } });
    const session = await world.converse({ cwd: files ? commitFiles(cwd, files) : cwd });
    const handle = new SessionHandle(world.link, session.id);
    const script = (calls) => {
      for (const each of calls) world.model.callTools([each]);
      world.model.replyWith('Done');
    };
    return {
      ...{ cwd, session, handle, script },
      async work(...calls) {
        script(calls);
        expect((await session.turn('go on')).outcome).toBe('completed');
        return (await handle.read()).leafId;
      },
      changes: async (query) =>
        (await handle.changes.files(query).all()).map(({ action, oldPath, path, remarks }) =>
          [enumName(FileAction, action), oldPath, path, ...remarks].filter(Boolean).join(' | '),
        ),
      rewind: async (options) =>
        (await handle.tree.rewind({ apply: true, ...options })).files.flatMap(({ path, leftAlone }) =>
          leftAlone ? `${path}: ${leftAlone}` : [],
        ),
    };
  }

  test('a review has renames, modes, symlinks and binary files, and a rewind leaves HEAD where it is', async () => {
    const original = { 'old.js': lines(3), 'run.sh': 'echo\n', gone: 'x\n', 'main.js': lines(30) };
    const { cwd, handle, work, changes } = await begin(original);
    const first = await work(bash("git mv old.js new.js; sed -i 's/line 2$/two/' main.js; chmod 755 run.sh"));
    await work(
      bash(
        "rm gone; ln -s main.js link; printf '\\0' > logo; git -c user.name=A -c user.email=a@example.com commit -qam Moved",
      ),
    );
    expect(await changes()).toEqual([
      'delete | gone',
      'create | link | symlink',
      'create | logo | binary',
      'modify | main.js',
      'rename | old.js | new.js',
      'modify | run.sh | mode 644 → 755',
    ]);
    expect(await changes({ turnEntryId: first })).toHaveLength(3);
    expect(await handle.changes.turns()).toMatchObject([
      { files: 3, prompt: 'go on' },
      { entryId: 1, files: 3 },
    ]);
    expect((await handle.read()).changeSize).toEqual({ files: 6, linesAdded: 2, linesRemoved: 2 });

    const { files } = await handle.tree.rewind({ entryId: 0, paths: ['new.js'] });
    expect(files.map(({ path }) => path)).toEqual(['new.js', 'old.js']);

    const head = git(cwd, 'rev-parse', 'HEAD');
    expect(await handle.tree.rewind({ entryId: 0, apply: true })).toMatchObject({ laterCommits: 1 });
    expect([filesIn(cwd), git(cwd, 'rev-parse', 'HEAD'), await changes()]).toEqual([original, head, []]);
    expect((await handle.read()).changeSize).toEqual({ files: 0, linesAdded: 0, linesRemoved: 0 });
    await work();
    expect(JSON.stringify(world.model.lastRequest.messages)).toContain(
      'Git has 1 commit from after that point',
    );
  });

  test("a person's lines are never in the session's diff, and one file can be put back", async () => {
    const { cwd, handle, work, rewind } = await begin({ a: lines(30), b: 'old\n' });
    await work(edit('a', 'line 1\n', 'first\n'), bash('echo new > b'));
    putFiles(cwd, { a: filesIn(cwd).a.replace('line 15', 'by hand'), mine: 'by hand' });
    const leafId = await work(bash("sed -i 's/line 30/last/' a"));
    const { files, startEntryId } = await handle.changes.files().page();
    expect(files.map(({ diff }) => diff.match(/^[-+]\w.*/gm))).toEqual([
      ['-line 1', '+first', '-line 30', '+last'],
      ['-old', '+new'],
    ]);

    expect(await rewind({ entryId: startEntryId, paths: ['b'] })).toEqual([]);
    expect([filesIn(cwd).b, (await handle.read()).leafId]).toEqual(['old\n', leafId]);
    await work();
    expect(JSON.stringify(world.model.lastRequest.messages)).toContain(
      'undone your changes to these files:\\nb',
    );
  });

  test('secrets and large files are named and not stored, and the model hears what was left', async () => {
    const { cwd, session, work, changes, rewind } = await begin({
      '.gitignore': 'built/\n',
      '.env': 'KEY=one\n',
    });
    putFiles(cwd, { 'built/old': 'ignored' });
    await work(
      bash('echo KEY=two > .env; head -c 17000000 /dev/zero > large; touch built/new'),
      call('write', { path: 'id_rsa', content: 'private' }),
      bash('echo built/new > .gitignore'),
    );
    expect(await changes()).toEqual([
      'modify | .env | not recorded: it holds secrets',
      'modify | .gitignore',
      'modify | id_rsa | not recorded: it holds secrets',
      'modify | large | not recorded: it is over 16 MB',
    ]);
    await session.caughtUp();
    const stored = session.entries.flatMap(({ body }) => body.kind.toolResult?.fileChanges ?? []);
    expect(stored.filter(({ before, after }) => before ?? after).map(({ path }) => path)).toEqual([
      '.gitignore',
    ]);

    expect(await rewind({ entryId: 0, force: true })).toHaveLength(3);
    expect(Object.keys(filesIn(cwd))).toEqual([
      '.env',
      '.gitignore',
      'built/new',
      'built/old',
      'id_rsa',
      'large',
    ]);
    await work();
    expect(JSON.stringify(world.model.lastRequest.messages)).toContain(
      "large: Its change wasn't recorded: it is over 16 MB.",
    );
  });

  test('a file comes back where a command has left an empty folder', async () => {
    const { cwd, work, rewind } = await begin({ lib: 'a file' });
    await work(bash('rm lib; mkdir lib'));
    expect([await rewind({ entryId: 0 }), filesIn(cwd)]).toEqual([[], { lib: 'a file' }]);
  });

  test('a private file that is forced back over a new one is private again', async () => {
    const { cwd, work, rewind } = await begin({ notes: 'private' });
    chmodSync(join(cwd, 'notes'), 0o600);
    await work(bash('rm notes'));
    putFiles(cwd, { notes: 'by hand' });
    await rewind({ entryId: 0, force: true });
    expect(filesIn(cwd, { modes: true })).toEqual({ notes: '600 private' });
  });

  test('a change during a long command is a conflict', async () => {
    const { cwd, session, script, changes, rewind } = await begin({ a: 'old' }, { longCommandSeconds: 0 });
    const signals = world.newDirectory();
    script([bash(`touch ${signals}/started; ${waitFor(`${signals}/edited`)}`)]);
    const sent = await session.send('go on');
    await eventually(async () => existsSync(join(signals, 'started')));
    putFiles(cwd, { a: 'by hand' });
    writeFileSync(join(signals, 'edited'), '');
    await sent.result();
    expect(await changes()).toEqual([
      'modify | a | changed during a long command, so perhaps not by the agent',
    ]);
    expect(await rewind({ entryId: 0 })).toEqual([
      'a: It changed during a long command, so someone else may have done that.',
    ]);
    expect(filesIn(cwd)).toEqual({ a: 'by hand' });
  });

  test("beside another session, its edits aren't this one's, and its commands' changes are in doubt", async () => {
    const mine = await begin({ edited: 'old', commanded: 'old', named: 'old' });
    const other = await begin(undefined, { cwd: mine.cwd });
    const signals = world.newDirectory();
    world.model.callTools([
      bash(
        `echo new > named; touch ${signals}/started; ${waitFor(`${signals}/go`)}; sh -c 'touch "$0"x' unnamed`,
      ),
    ]);
    const sent = await mine.session.send('go on');
    await eventually(async () => existsSync(join(signals, 'started')));
    other.script([edit('edited', 'old', 'new'), bash('echo new > commanded')]);
    const { runId, result } = await other.session.send('go on');
    await result();
    const { run } = await other.session.call(({ runs }) =>
      runs.getRun({ sessionId: other.session.id, runId }),
    );
    expect(run.warnings.join()).toMatch(/is at work in this directory too.*--worktree/);
    world.model.replyWith('Done');
    writeFileSync(join(signals, 'go'), '');
    await sent.result();
    expect(await other.changes()).toEqual(['modify | commanded', 'modify | edited']);
    expect(await mine.changes()).toEqual([
      'modify | named',
      'create | unnamedx | changed beside another session, so perhaps not by the agent',
    ]);
  });

  test("a job's changes are recorded in doubt, at the next call, at the turn's end, or by a rewind", async () => {
    const { cwd, session, work, script, changes, rewind } = await begin({ kept: '' });
    const signals = world.newDirectory();
    const steps = [1, 2, 3].map((step) => `${waitFor(`${signals}/${step}`)}; touch made${step}`);
    const make = async (step) => {
      writeFileSync(join(signals, `${step}`), '');
      await eventually(async () => existsSync(join(cwd, `made${step}`)));
    };
    await work(bash(`${steps.join('; ')}; sleep 600`, { background: true }));
    await make(1);
    world.model.callTools([call('write', { path: 'own', content: 'text' })]);
    const reply = world.model.holdAfter('Done');
    const sent = await session.send('go on');
    await reply.reached;
    await make(2);
    reply.release();
    await sent.result();
    const doubt = 'changed while a background command ran, so perhaps not by the agent';
    expect(await changes()).toEqual([
      `create | made1 | ${doubt}`,
      `create | made2 | ${doubt}`,
      'create | own',
    ]);
    await make(3);
    expect(await rewind({ entryId: 0 })).toHaveLength(3);
    expect(await rewind({ entryId: 0, force: true })).toEqual([]);
    script([bash('true')]);
    await session.turn('go on');
    expect([filesIn(cwd), await changes()]).toEqual([{ kept: '' }, []]);
    await new SessionHandle(world.link, session.id).stopJobs();
  });

  test("an agent's commands count, in nested repositories and above the session's folder too", async () => {
    const top = commitFiles(world.newDirectory(), { lock: 'old', 'app/a': 'old' });
    commitFiles(join(top, 'app/vendor'), { b: 'old', '.gitignore': 'log' });
    mkdirSync(join(top, 'app/fresh'));
    git(join(top, 'app/fresh'), 'init', '--quiet');
    chmodSync(join(top, 'app/a'), 0o600);
    const original = filesIn(top, { modes: true });
    const { session, changes, rewind } = await begin(undefined, { cwd: join(top, 'app') });
    world.model.callTools([task('change them')]);
    world.model.callTools([bash('rm a; for file in ../lock vendor/b fresh/c; do echo new > $file; done')]);
    world.model.replyWith('Changed');
    world.model.replyWith('Done');
    await session.turn('go on');
    expect(await changes()).toEqual([
      `modify | ${top}/lock`,
      'delete | a',
      'create | fresh/c',
      'modify | vendor/b',
    ]);
    await rewind({ entryId: 0 });
    expect(filesIn(top, { modes: true })).toEqual(original);
  });

  test('in the home folder nothing is recorded, and the user and a rewind say so', async () => {
    const { session, script, rewind } = await begin(undefined, { cwd: world.cluster.env.HOME });
    script([bash('true')]);
    await session.turn('go on');
    await session.caughtUp();
    expect(JSON.stringify(session.events)).toMatch(
      /isn't recorded, so a rewind can't put it back: \S+ is your home folder/,
    );
    expect(await rewind({ entryId: 0 })).toEqual([
      expect.stringMatching(/^\.: What commands changed wasn't recorded/),
    ]);
  });
}
