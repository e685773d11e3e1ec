import { SearchHit } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { plainSnippet, plainStart } from './plain-text';

test.each([
  ['## Done\n**Fixed** the *cart*, ~~twice~~.', 'Done\nFixed the cart, twice.'],
  ['See [the docs](https://example.com/a) and **`main.ts`**', 'See the docs and main.ts'],
  ['Run:\n```sh\n# all of **them**\n```\nthen `a *b* c`', 'Run:\n\n# all of **them**\n\nthen a *b* c'],
])('markdown loses its signs, and code keeps its own: %j', (markdown, plain) => {
  expect(plainStart(markdown, 200)).toBe(plain);
});

test.each(['2 * 3 * 4 and 2**8 or 3**2', '**/*.ts and src/**/lib/**', '__init__ in step #4', 'a[0] (b)'])(
  'what only looks like markdown stays: %j',
  (text) => expect(plainStart(text, 200)).toBe(text),
);

function found(kind: string, text: string, word: string): string[] {
  const start = text.indexOf(word);
  const hit = SearchHit.create({ kind, snippet: { text, matches: [{ start, end: start + word.length }] } });
  const plain = plainSnippet(hit)!;
  return [plain.text, ...plain.matches.map((match) => plain.text.slice(match.start, match.end))];
}

test("a snippet's matches follow its text, and none is lost", () => {
  const text = '…so ## Plan **Move** [it](https://quince.dev) to `lib`';
  expect(found('plan', text, 'lib')).toEqual(['…so Plan Move it to lib', 'lib']);
  expect(found('plan', text, 'quince')).toEqual(['…so Plan Move [it](https://quince.dev) to lib', 'quince']);
  expect(found('tool-result', text, 'lib')).toEqual([text, 'lib']);
});
