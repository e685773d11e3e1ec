import { readdirSync, renameSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

const MOVED_TO = /moved to (\S+)\. /;

/** Guarded files that appear while a command runs. */
export function testNewFiles(box) {
  const { bash, call, exists, git, home, ONCE, put, startJob, testOnce, text, until } = box;

  /** An approved write has every guard take a look first. */
  const letGuardsLook = () =>
    call('write', { path: '/tmp/look', content: '' }, { sessionId: `look-${++looks}` });
  let looks = 0;
  const untilOld = (path) => until(() => Date.now() > statSync(path).ctimeMs + 50);

  test('one is moved out while its command still runs, in a subfolder too', async () => {
    put({ 'web/index.html': '' });
    await untilOld(join(box.cwd, 'web'));
    const result = await bash(
      'echo x | tee .envrc > web/.envrc; while [ -e .envrc -o -e web/.envrc ]; do sleep 0.02; done',
    );
    expect(result).toMatch(/can't create \.envrc/);
    expect(result).toMatch(/can't create web\/\.envrc/);
  });

  testOnce('protect a guarded file that a person has added since the last command', async () => {
    await bash('mkdir -p a/b');
    put({ 'a/b/.envrc': 'mine' });
    await bash('rm -rf a/b; echo x > a/b/.envrc');
    expect(text('a/b/.envrc')).toBe('mine');
  });

  testOnce.each([
    ['touch .MCP.json', '.MCP.json'],
    ['mkdir -p .vscode && echo x > .vscode/tasks.json', '.vscode/tasks.json'],
    ['mkdir d && echo x > d/settings.json && mv d .claude', '.claude/settings.json'],
    ['mkdir d && echo x > d/tasks.json && ln -s d .vscode', '.vscode'],
    ['mkdir -p .git/hooks && echo x > .git/hooks/pre-commit', '.git'],
    ['mkdir -p a/b && echo x > a/b/.envrc', 'a/b/.envrc'],
    ['mkdir -p a/b && echo x > a/b/.envrc && chmod 500 a/b && chmod 0 a', 'a/b/.envrc'],
    ['mv node_modules/p p', 'p/q/.envrc'],
  ])("can't leave a guarded file that didn't exist: %s", async (command, name) => {
    put({ 'node_modules/p/q/.envrc': 'planted' });
    const result = await bash(command);
    expect(exists(name)).toBe(false);
    const kept = new RegExp(`can't create ${name}, so it was moved to (\\S+)\\. `).exec(result)[1];
    expect(readdirSync(dirname(kept))).toHaveLength(1);
  });

  testOnce(
    "keep a repository that a test makes and removes, and a dependency's in an ignored folder",
    async () => {
      put({ '.gitignore': 'build/\n.vscode/\n' });
      git('init', '-q');
      expect(
        await bash(
          'git init -q t/repo && sleep 0.1 && git -C t/repo status -s && rm -rf t && git init -q build/dep && echo done',
        ),
      ).toBe('done\n');
      await bash('mkdir .vscode; echo x > .vscode/tasks.json');
      expect([exists('build/dep/.git'), exists('.vscode/tasks.json')]).toEqual([true, false]);
    },
  );

  testOnce('a folder that a person renames beside a job keeps its guarded files', async () => {
    put({ 'web/.envrc': 'mine', 'web/.git/HEAD': 'ref' });
    const job = await startJob('echo up; while sleep 0.05; do echo line >> log; done');
    await job.waitFor(/up/);
    renameSync(join(box.cwd, 'web'), join(box.cwd, 'site'));
    await job.stop();
    expect([text('site/.envrc'), text('site/.git/HEAD')]).toEqual(['mine', 'ref']);
  });

  testOnce(
    "a job can't leave one, even by renaming what it wrote earlier, and an approved call can",
    async () => {
      put({ 'node_modules/p/planted': 'x' });
      const job = await startJob(`echo x > early; echo up; until [ -e go ]; do sleep 0.02; done
    touch early; mv early .envrc; while [ -e .envrc ]; do sleep 0.02; done
    mv node_modules/p/planted .npmrc; sleep 600`);
      await job.waitFor(/up/);
      await call('write', { path: '.husky/pre-commit', content: 'approved' }, { answers: [ONCE] });
      put({ go: '' });
      await job.waitFor(/can't create \.envrc[^]*can't create \.npmrc/);
      await job.stop();
      expect([exists('.envrc'), exists('.npmrc'), text('.husky/pre-commit')]).toEqual([
        false,
        false,
        'approved',
      ]);
    },
  );

  testOnce('what a person writes beside a job that writes nothing stays', async () => {
    const job = await startJob('echo up; exec sleep 600');
    await job.waitFor(/up/);
    // On some file systems, the job's last output counts as a write for a moment.
    await until(async () => {
      put({ '.vscode/settings.json': '{}' });
      await letGuardsLook();
      return exists('.vscode/settings.json');
    });
    await job.stop();
    expect(text('.vscode/settings.json')).toBe('{}');
  });

  testOnce('what a person brings in with mv stays, beside a job that writes all the time', async () => {
    put({ 'saved/envrc': 'mine' }, home);
    put({ log: '' });
    await untilOld(join(box.cwd, 'log'));
    const job = await startJob('echo up; while sleep 0.02; do echo line > log; done');
    await job.waitFor(/up/);
    renameSync(join(home, 'saved/envrc'), join(box.cwd, '.envrc'));
    await job.stop();
    expect(text('.envrc')).toBe('mine');
  });

  testOnce('what a person moves back stays, beside a job that renames all the time', async () => {
    const job = await startJob('echo x > .envrc; while sleep 0.02; do echo x > a; mv a b; done');
    renameSync(MOVED_TO.exec(await job.waitFor(MOVED_TO))[1], join(box.cwd, '.envrc'));
    await job.stop();
    expect(text('.envrc')).toBe('x\n');
  });
}
