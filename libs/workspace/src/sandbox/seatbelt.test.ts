import { expect, test } from 'vitest';
import { inOrder } from './file-rules';
import { seatbeltProfile } from './seatbelt';

const project = '/Users/me/my "shop"';
const lines = seatbeltProfile(
  {
    rules: inOrder([
      { path: `${project}/private`, access: 'none' },
      { path: project, access: 'write' },
    ]),
    projects: [project],
    userHome: '/Users/me',
    tmp: '/Users/me/.cache/tmp',
    machineTmp: [],
  },
  [7420],
).split('\n');
const lineWith = (text) => lines.findIndex((line) => line.includes(text));

test('paths stay text, and each denial follows what it limits', () => {
  const opening = lineWith('(allow file-read* file-write* (subpath "/Users/me/my \\"shop\\""))');
  expect(opening).toBeGreaterThan(lineWith('(deny default)'));
  expect(lineWith('/private"))')).toBeGreaterThan(opening);
  expect(lineWith('(require-any')).toBeGreaterThan(opening);
  expect(lineWith('(deny network-outbound (remote ip "localhost:7420"))')).toBeGreaterThan(
    lineWith('(remote ip "localhost:*")'),
  );
});

test('its patterns match the files that run by themselves, in either letter case', () => {
  const patterns = [...lines[lineWith('(require-any')].split('(require-any')[1].matchAll(/#"([^"]+)"/g)].map(
    ([, source]) => new RegExp(source),
  );
  const isGuarded = (name) => patterns.some((pattern) => pattern.test(`/shop/${name}`));
  expect(
    ['.git', '.GIT/hooks/pre-push', 'web/.envrc', '.vscode/tasks.json'].filter((name) => !isGuarded(name)),
  ).toEqual([]);
  expect(['.gitignore', '.github/ci.yml', 'xenvrc', '.vscode/extensions.json'].filter(isGuarded)).toEqual([]);
});
