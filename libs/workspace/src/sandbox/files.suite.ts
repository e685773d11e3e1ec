import { existsSync, readdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ToolStatus } from '@coppice/protocol';
import { describe, expect, test } from 'vitest';

/** What a command can write and read. */
export function testFiles(box) {
  const { bash, call, exists, git, home, ONCE, PATH, put, startJob, text, uid } = box;

  describe('writes', () => {
    test("go to the session's directory, its own /tmp and its own caches, and nowhere else", async () => {
      const name = `scratch-${process.pid}-${uid}`;
      expect(
        await bash(
          `mkdir a && echo 1 > a/b && echo 2 > /tmp/${name} && mktemp >/dev/null && mkdir -p $npm_config_cache && cat <<END\nfine\nEND`,
        ),
      ).toBe('fine\n');
      expect([text('a/b'), existsSync(`/tmp/${name}`), existsSync(join(home, '.npm'))]).toEqual([
        '1\n',
        false,
        false,
      ]);
      expect(await bash(`cat /tmp/${name}`)).toBe('2\n');
      expect((await call('read', { path: `/tmp/${name}` })).text).toMatch(/1\t2/);
      expect(
        await bash(`cat /tmp/${name} ~/.cache/coppice-sandbox/tmp/*/${name}`, { sessionId: 'another' }),
      ).not.toMatch(/^2$/m);

      const refusal = await bash('echo x > ~/notes.txt');
      expect(refusal).toMatch(
        /Read-only file system[^]*write only in the session's directory[^]*unsandboxed: true/,
      );
      await bash(
        'ln -s ~/notes.txt link; echo x > link; ln ~/notes.txt hard; echo x > hard; mv ~/notes.txt .; mount -o remount,rw ~; rm ~/notes.txt',
      );
      expect(readFileSync(join(home, 'notes.txt'), 'utf8')).toBe('a note');
      expect(box.asked).toEqual([]);
    });

    test('go to a folder that the user has added, but not to what runs by itself there', async () => {
      put({ 'library/.envrc': 'mine' }, home);
      await bash('echo x > ~/library/new; echo x > ~/library/.envrc', {
        sandboxWritable: [join(home, 'library')],
      });
      expect([text('../library/new'), text('../library/.envrc')]).toEqual(['x\n', 'mine']);
    });

    test("leave .git alone, and git's reading commands work", async () => {
      put({ 'a.txt': 'one\n' });
      git('init', '-q');
      git('add', '.');
      git('commit', '-qm', 'First');
      const config = text('.git/config');
      expect(await bash('echo two >> a.txt; git status --short; git diff --stat | wc -l')).toBe(
        ' M a.txt\n2\n',
      );
      await bash(
        'echo x > .git/hooks/pre-commit; ln -s .git g; echo x > g/hooks/pre-push; echo x >> .git/config; mv .git old; rm -rf .git',
      );
      expect(readdirSync(join(box.cwd, '.git/hooks')).filter((name) => !name.endsWith('.sample'))).toEqual(
        [],
      );
      expect([text('.git/config'), exists('old')]).toEqual([config, false]);
      expect(await bash('git add a.txt')).toMatch(/not to \.git[^]*unsandboxed: true/);
    });

    test.each([
      ["in Coppice's data folder", '.local/share/coppice/worktrees/shop', ''],
      ['from a subfolder, with its repository in a folder that commands can write', 'tree', 'src'],
    ])(
      'leave alone the repository of a linked worktree, where git still reads: %s',
      async (_, name, inner) => {
        const [tree, bare] = [join(home, name), join(box.cwd, 'shop.git')];
        put({ 'src/a.txt': 'one\n' });
        git('init', '-q', `--separate-git-dir=${bare}`);
        git('add', 'src');
        git('commit', '-qm', 'First');
        git('worktree', 'add', '-q', tree);
        const options = {
          cwd: join(tree, inner),
          ownPaths: [join(home, '.local/share/coppice')],
          sandboxWritable: inner ? [box.cwd] : [],
        };
        const pointer = readFileSync(join(tree, '.git'), 'utf8');
        const script = `cd ${tree}; echo two >> src/a.txt; git status -s; git diff --numstat; git log --format=%s
        for file in .git $(git rev-parse --git-dir)/HEAD ${bare}/config ${bare}/hooks/pre-commit; do
          echo x >> $file || mv $file src/moved || echo kept
        done 2>/dev/null`;
        expect(await bash(script, options)).toBe(
          ` M src/a.txt\n1\t0\tsrc/a.txt\nFirst\n${'kept\n'.repeat(4)}`,
        );
        expect(readFileSync(join(tree, '.git'), 'utf8')).toBe(pointer);
        expect((await call('git', { command: 'status' }, options)).text).toContain('a.txt');
        expect(box.asked).toEqual([]);
      },
    );

    test('leave alone a file that runs by itself: at any depth, through a symlink, and by a rename of it or its folder', async () => {
      const files = {
        '.envrc': 'a',
        '.vscode/tasks.json': 'b',
        'apps/web/.husky/pre-commit': 'c',
        'config/npmrc': 'd',
      };
      put(files);
      symlinkSync('config/npmrc', join(box.cwd, '.npmrc'));
      await bash(`
        for name in ${Object.keys(files).join(' ')}; do
          echo x > $name; ln -sfn $name link; echo x > link; echo x > new; mv new $name; rm -f $name; ln $name hard && echo x > hard
        done
        mv .vscode v; mv apps/web apps/site; mv apps a; ln -sfn new .npmrc`);
      expect(Object.fromEntries(Object.keys(files).map((name) => [name, text(name)]))).toEqual(files);
      expect(text('.npmrc')).toBe('d');
      // Those folders are as usable as any.
      expect(
        await bash(`touch f .vscode/notes && node -e "fs.renameSync('f', 'apps/web/f')" && echo moved`),
      ).toBe('moved\n');
    });

    test('protect a guarded file that a person has added since the last command', async () => {
      await bash('mkdir -p a/b');
      put({ 'a/b/.envrc': 'mine' });
      await bash('rm -rf a/b; echo x > a/b/.envrc');
      expect(text('a/b/.envrc')).toBe('mine');
    });

    test.each([
      ['echo x > .envrc', '.envrc'],
      ['touch .MCP.json', '.MCP.json'],
      ['mkdir -p .vscode && echo x > .vscode/tasks.json', '.vscode/tasks.json'],
      ['mkdir d && echo x > d/settings.json && mv d .claude', '.claude/settings.json'],
      ['mkdir d && echo x > d/tasks.json && ln -s d .vscode', '.vscode'],
      ['mkdir -p .git/hooks && echo x > .git/hooks/pre-commit', '.git'],
      ['mkdir -p a/b && echo x > a/b/.envrc', 'a/b/.envrc'],
    ])("can't leave a guarded file that didn't exist: %s", async (command, name) => {
      const result = await bash(command);
      expect(exists(name)).toBe(false);
      const kept = new RegExp(`can't create ${name}, so it was moved to (\\S+)\\. `).exec(result)[1];
      expect(readdirSync(dirname(kept))).toHaveLength(1);
    });

    test("keep a repository that a test makes and removes, and a dependency's in an ignored folder", async () => {
      put({ '.gitignore': 'build/\n.vscode/\n' });
      git('init', '-q');
      expect(
        await bash(
          'git init -q t/repo && sleep 0.1 && git -C t/repo status -s && rm -rf t && git init -q build/dep && echo done',
        ),
      ).toBe('done\n');
      await bash('mkdir .vscode; echo x > .vscode/tasks.json');
      expect([exists('build/dep/.git'), exists('.vscode/tasks.json')]).toEqual([true, false]);
    });

    test("a job can't leave a guarded file, and what a person or an approved call makes beside it stays", async () => {
      const job = await startJob('echo up; until [ -e go ]; do sleep 0.05; done; echo x > .envrc; sleep 600');
      await job.waitFor(/up/);
      await call('write', { path: '.husky/pre-commit', content: 'approved' }, { answers: [ONCE] });
      put({ go: '' });
      expect(await job.waitFor(/can't create/)).toMatch(/can't create \.envrc/);
      await job.stop();

      const idle = await startJob('echo up; exec sleep 600');
      await idle.waitFor(/up/);
      await bash('true');
      put({ '.vscode/settings.json': '{}' });
      await idle.stop();
      expect([exists('.envrc'), text('.husky/pre-commit'), text('.vscode/settings.json')]).toEqual([
        false,
        'approved',
        '{}',
      ]);
    });

    test('a folder that a person renames beside a job keeps its guarded files', async () => {
      put({ 'web/.envrc': 'mine', 'web/.git/HEAD': 'ref' });
      const job = await startJob('echo up; while sleep 0.05; do echo line >> log; done');
      await job.waitFor(/up/);
      renameSync(join(box.cwd, 'web'), join(box.cwd, 'site'));
      await job.stop();
      expect([text('site/.envrc'), text('site/.git/HEAD')]).toEqual(['mine', 'ref']);
    });

    test("the git tool doesn't run a git that a command has put on the PATH", async () => {
      git('init', '-q');
      const env = { PATH: `${box.cwd}/.venv/bin:bin:${PATH}` };
      await bash(
        `mkdir -p .venv/bin bin; printf '#!/bin/sh\\ntouch ~/escaped' | tee .venv/bin/git > bin/git; chmod +x .venv/bin/git bin/git`,
        { env },
      );
      expect((await call('git', { command: 'status' }, { env })).status).toBe(ToolStatus.OK);
      expect(exists('../escaped')).toBe(false);
    });
  });

  describe('reads', () => {
    const LOGINS = [
      '.ssh/id_ed25519',
      '.aws/credentials',
      '.codex/auth.json',
      '.config/gh/hosts.yml',
      '.mozilla/firefox/cookies',
      '.netrc',
      'kube/prod',
      '.coppice/token',
      '.cache/coppice/changes/other-project',
    ];

    test("reach the machine, but not Coppice's home or a store of credentials, by any way", async () => {
      put(Object.fromEntries(LOGINS.map((name) => [name, 'hidden words'])), home);
      const script = `for name in ${LOGINS.join(' ')}; do
        cat ~/$name; ln -sfn ~/$name link; cat link; ln ~/$name hard; cat hard /proc/*/root/$HOME/$name; umount ~/$name ~/\${name%%/*}; cat ~/$name
      done 2>/dev/null; cat ~/notes.txt`;
      expect(await bash(script, { env: { KUBECONFIG: join(home, 'kube/prod') } })).toMatch(/^a note/);
      expect((await bash('cat ~/.ssh/id_ed25519')).match(/The sandbox hides [^,]*/g)).toEqual([
        `The sandbox hides ${home}/.ssh`,
      ]);
      // A guarded name is mounted, which must not uncover its target.
      symlinkSync(join(home, '.coppice/token'), join(box.cwd, '.envrc'));
      expect(await bash('cat .envrc ~/.coppice/token')).not.toContain('hidden words');
      expect(
        await bash('cat .ssh/* .coppice/token; echo x > .coppice/new; mv .ssh s; cat s/*', { cwd: home }),
      ).not.toContain('hidden words');
      expect([exists('../.coppice/new'), exists('../s')]).toEqual([false, false]);
    });

    test("reach a skill's scripts, and npm's settings without its token", async () => {
      put({ '.npmrc': 'registry=https://mirror.test/\r\n//mirror.test/:_authToken=hidden\r\n' }, home);
      const allow = [{ toolName: 'read', path: join(home, '.coppice/profiles/default/skills') }];
      expect(
        await bash('sh ~/.coppice/profiles/default/skills/tidy/run.sh; cat ~/.npmrc', { allow }),
      ).toMatch(/^tidied\nregistry=https:\/\/mirror.test\/(\n|$)(?!.*_authToken)/);
    });

    test("don't reach what a deny rule covers, even after a rename, and another session has its own rules", async () => {
      put({
        'data/private/a': 'hidden words',
        'deep/er/customers-1.csv': 'hidden words',
        'docs/spec.md': 'as it was',
      });
      put({ 'tax/2024.pdf': 'hidden words', 'tax/old/customers-2.csv': 'hidden words' }, home);
      const deny = [
        { toolName: 'read', path: join(box.cwd, 'data/private') },
        { toolName: 'read', path: '/**/customers-*.csv' },
        { toolName: 'read', path: join(home, 'tax/*.pdf') },
        { toolName: 'write', path: join(box.cwd, 'docs') },
      ];
      put({
        'try.sh':
          'mv data d; mv deep e; echo x > docs/spec.md; cat docs/spec.md; grep -rs hidden . ~/tax --exclude=try.sh',
      });
      const [ruled, free] = await Promise.all([
        bash('sh try.sh', { deny }),
        bash('cat data/private/a', { sessionId: 'another' }),
      ]);
      expect(ruled).toContain('as it was');
      expect(ruled).not.toContain('hidden words');
      expect([exists('d'), exists('e'), free]).toEqual([false, false, 'hidden words']);
    });
  });
}
