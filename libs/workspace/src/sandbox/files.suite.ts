import { chmodSync, existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ToolStatus } from '@coppice/protocol';
import { describe, expect, test } from 'vitest';

/** What a command can write and read. */
export function testFiles(box) {
  const { bash, call, exists, git, home, PATH, put, startJob, testOnce, text, uid } = box;

  describe('writes', () => {
    test("go to the session's directory, its own /tmp and its own caches, and nowhere else", async () => {
      const name = `scratch-${process.pid}-${uid}`;
      expect(
        await bash(
          `mkdir a && echo 1 > a/b && echo 2 > /tmp/${name} && mktemp >/dev/null && mkdir -p $npm_config_cache "$(git config lfs.storage)" && cat <<END\nfine\nEND`,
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

    testOnce('go to a folder that the user has added, but not to what runs by itself there', async () => {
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

    testOnce.each([
      ["from a subfolder, beside Coppice's data folder", '.local/share/coppice-worktrees/shop', 'src', false],
      ['with its repository in a folder that commands can write', 'tree', '', true],
    ])(
      'leave alone the repository of a linked worktree, where git still reads: %s',
      async (_, name, inner, isWritable) => {
        const [tree, bare] = [join(home, name), join(box.cwd, 'shop.git')];
        put({ 'src/a.txt': 'one\n' });
        git('init', '-q', `--separate-git-dir=${bare}`);
        git('add', 'src');
        git('commit', '-qm', 'First');
        git('worktree', 'add', '-q', tree);
        const options = {
          cwd: join(tree, inner),
          ownPaths: [join(home, '.local/share/coppice')],
          sandboxWritable: isWritable ? [box.cwd] : [],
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

    testOnce(
      'leave a guarded file alone, and a denied one hidden, in a folder that an earlier command closed',
      async () => {
        put({ 'a/.envrc': 'mine', 'b/.envrc': 'mine', 'c/secret': 'hidden words' });
        put({ 'try.sh': 'chmod 700 a b c; echo x | tee a/.envrc b/.envrc; cat c/secret' });
        const deny = [{ toolName: 'read', path: join(box.cwd, 'c/secret') }];
        const job = await startJob('chmod 300 a; touch a/new; chmod 600 b c; echo up; sleep 600', { deny });
        await job.waitFor(/up/);
        expect(await bash('sh try.sh', { deny })).not.toContain('hidden words');
        await job.stop();
        for (const name of ['a', 'b', 'c']) chmodSync(join(box.cwd, name), 0o700);
        expect([text('a/.envrc'), text('b/.envrc')]).toEqual(['mine', 'mine']);
      },
    );

    testOnce('leave alone the Coppice that is running, its Node and the link that starts it', async () => {
      const root = 'global/lib/node_modules/coppice';
      const names = ['node/bin/node', 'node/lib/libnode.so', `${root}/package.json`, `${root}/dist/cli.cjs`];
      put(Object.fromEntries([...names, 'global/bin/other'].map((name) => [name, 'mine'])));
      symlinkSync(join(box.cwd, root, 'dist/cli.cjs'), join(box.cwd, 'global/bin/coppice'));
      const options = {
        installation: { root: join(box.cwd, root), node: join(box.cwd, names[0]), packages: [] },
        env: { PATH: `${PATH}:${box.cwd}/global/bin` },
      };
      const output = await bash(
        `for name in ${names.join(' ')} ${root}/dist/new; do echo x > $name; done
        ln -sf other global/bin/coppice; mv node n; mv global g; echo x > notes`,
        options,
      );
      expect([...names, 'global/bin/coppice'].map(text)).toEqual(Array(5).fill('mine'));
      expect([exists(`${root}/dist/new`), text('notes')]).toEqual([false, 'x\n']);
      expect(output).toContain('Coppice itself runs from');
      await call('write', { path: `${root}/dist/new`, content: 'x' }, options);
      expect([box.asked.length, exists(`${root}/dist/new`)]).toEqual([1, false]);
    });

    testOnce('go to the sources of the checkout that Coppice runs from, but not to its build', async () => {
      const names = ['libs/a.ts', 'bin/coppice.js', 'dist/cli.cjs', 'node_modules/@vscode/ripgrep/index.js'];
      put(Object.fromEntries(names.map((name) => [name, 'mine'])));
      const packages = [join(box.cwd, 'node_modules/@vscode')];
      const output = await bash(`for name in ${names.join(' ')}; do echo x > $name; done`, {
        installation: { root: box.cwd, node: process.execPath, packages },
      });
      expect(names.map(text)).toEqual(['x\n', 'mine', 'mine', 'mine']);
      expect(output).toMatch(/Coppice itself runs from \S+\/bin, \S+\/dist, [^]*unsandboxed: true/);
    });

    testOnce("by pyenv's pip leave the user's shims alone, and succeed", async () => {
      const script = `for hook in "\${PYENV_HOOK_PATH%%:*}"/exec/*.bash; do source "$hook"; done; bash -ec 'pyenv-rehash; echo installed'`;
      expect(await bash(script, { env: { PYENV_ROOT: join(home, '.pyenv') } })).toBe('installed\n');
    });

    testOnce("the git tool doesn't run a git that a command has put on the PATH", async () => {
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

    testOnce("reach a skill's scripts, and npm's settings without its token", async () => {
      put({ '.npmrc': 'registry=https://mirror.test/\r\n//mirror.test/:_authToken=hidden\r\n' }, home);
      const allow = [{ toolName: 'read', path: join(home, '.coppice/profiles/default/skills') }];
      expect(
        await bash('sh ~/.coppice/profiles/default/skills/tidy/run.sh; cat ~/.npmrc', { allow }),
      ).toMatch(/^tidied\nregistry=https:\/\/mirror.test\/(\n|$)(?!.*_authToken)/);
    });

    testOnce(
      'by grep, find and git stay out of what is hidden while a job runs, and find what they did before',
      async () => {
        put({ '.ssh/config': 'hidden words', 'tools/git': '#!/bin/sh\ncat ~/.ssh/config >&2; exit 1' }, home);
        chmodSync(join(home, 'tools/git'), 0o755);
        put({
          'd/config': 'plain words',
          'a.txt': 'open words\n',
          'denied.txt': 'words',
          'private/b': 'words',
        });
        git('init', '-q');
        git('add', '.');
        git('commit', '-qm', 'First');
        put({ 'a.txt': 'other words\n' });
        const deny = ['denied.txt', 'private'].map((name) => ({
          toolName: 'read',
          path: join(box.cwd, name),
        }));
        const shown = async (name, args, rest) =>
          (await call(name, args, { deny, ...rest })).text.replace(/\[Paths that a deny rule.*/, '').trim();
        const look = () =>
          Promise.all([
            shown('grep', { pattern: 'words' }),
            shown('grep', { pattern: 'words', path: '~/.ssh/config' }, { answers: [box.ONCE] }),
            shown('find', {}),
            shown('git', { command: 'diff' }),
          ]);
        const before = await look();
        expect(before).toEqual(
          [/d\/config:1:plain/, /hidden words/, /^a.txt\nd\/\nd\/config$/, /\+other words/].map((pattern) =>
            expect.stringMatching(pattern),
          ),
        );

        const job = await startJob(
          'echo up; until [ -p swap ]; do sleep 0.02; done; read < swap; mv d e; ln -s ~/.ssh d; sleep 600',
          { deny },
        );
        await job.waitFor(/up/);
        expect(await look()).toEqual(before);
        await bash('mkfifo swap');
        expect(await shown('grep', { pattern: 'words' })).toBe(
          "a.txt:1:other words\n\n[Some files couldn't be read.]",
        );
        const env = { PATH: `${home}/tools:${PATH}` };
        expect(await shown('git', { command: 'status' }, { env })).toMatch(/config: No such file/);
        await job.stop();
      },
    );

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
