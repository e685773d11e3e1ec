import { expect, test } from 'vitest';
import fc from 'fast-check';
import { piecesOf } from './entry-text';
import { snippetOf } from './snippet';
import { findTerms, hashesOf, hashKey, parseQuery, termsOf } from './terms';

function marked(text, words) {
  const snippet = snippetOf(text, parseQuery(words));
  return snippet?.matches.map(({ start, end }) => snippet.text.slice(start, end));
}

test.each([
  ['Fix the Build', 'build FIX', ['Fix', 'Build']],
  ['call parseConfigFile()', 'parseconfigfile', ['parseConfigFile']],
  ['call parseConfigFile()', 'config', ['Config']],
  ['call parseConfigFile()', 'CONFIG_FILE', ['ConfigFile']],
  ['MAX_RETRY_COUNT = 3', 'retry', ['RETRY']],
  ['MAX_RETRY_COUNT = 3', 'maxRetryCount', ['MAX_RETRY_COUNT']],
  ['XMLHttpRequest, userIDs, utf8Reader', 'http ids utf8', ['Http', 'IDs', 'utf8']],
  ['in libs/bus/src/nats-bus.ts:12', 'libs/bus/src/nats-bus.ts', ['libs/bus/src/nats-bus.ts']],
  ['in libs/bus/src/link.ts:12', 'src/link.ts', ['src/link.ts']],
  ['in C:\\code\\pkg\\__init__.py', 'pkg/__init__.py', ['pkg\\__init__.py']],
  ['请修复数据库连接池的问题', '连接池', ['连接池']],
  ['请修复数据库连接池的问题', '池', ['池']],
  ['用Postgres存储', 'postgres 存储', ['Postgres存储']],
  ['ﾃﾞｰﾀﾍﾞｰｽに接続できません。', 'データベース 接続', ['ﾃﾞｰﾀﾍﾞｰｽ', '接続']],
  ['데이터베이스에 연결', '데이터베이스'.normalize('NFD'), ['데이터베이스']],
  ['Café, STRASSE, Привет, ＡＢＣ', 'cafe straße привет abc', ['Café', 'STRASSE', 'Привет', 'ＡＢＣ']],
  ['\ufeffone\r\ntwo\0three\ud800four 🚀', 'one two three four 🚀', ['one', 'two', 'three', 'four', '🚀']],
  ['cats or dogs', `!"cats" & (dogs:* | 'OR')`, ['cats', 'or', 'dogs']],
])('%j is found by %j', (text, words, expected) => {
  expect(marked(text, words)).toEqual(expected);
});

test.each([
  ['the catalog', 'cat'],
  ['only one', 'one two'],
  ['src/a.ts and lib/b.ts', 'src/b.ts'],
  ['连接，池塘', '连接池'],
  ['かき', 'がき'],
])('%j is not found by %j', (text, words) => {
  expect(marked(text, words)).toBeUndefined();
});

test('a snippet shows where most of the words are together', () => {
  const filler = 'and so on '.repeat(50);
  const { text } = snippetOf(`lease ${filler}the lease\n\n expired ${filler}`, parseQuery('expired lease'));
  expect(text).toMatch(/^…\w[\w ]{20,40} the lease expired [\w ]{100,150}\w…$/);
});

test('any text gives a short, well-formed snippet that marks the word', () => {
  const noise = fc.string({
    unit: fc.oneof(fc.string({ unit: 'binary', maxLength: 1 }), fc.constant('\udc00')),
    size: 'large',
  });
  fc.assert(
    fc.property(noise, noise, (before, after) => {
      const text = `${before} needle ${after}`;
      const snippet = snippetOf(text, parseQuery('needle'));
      expect(marked(text, 'needle')).toEqual(['needle']);
      expect(snippet.text.isWellFormed()).toBe(true);
      expect(snippet.text.length).toBeLessThan(220);
    }),
    { seed: 1 },
  );
});

test('words that straddle the edge of a piece are together in one', () => {
  const text = `${'x '.repeat(32_765)}straddling words ${'y '.repeat(40_000)}`;
  const pieces = piecesOf({ kind: { $case: 'userMessage', userMessage: { text, attachments: [] } } });
  expect(pieces.map((piece) => marked(piece, 'straddling words'))).toEqual([
    ['straddling', 'words'],
    undefined,
    undefined,
  ]);
});

test('the short cuts past plain words miss no term', () => {
  const pieces = [
    'ab',
    'Ab',
    'AB',
    'c',
    '1',
    '_',
    '/',
    '.',
    ',',
    'z'.repeat(100),
    ' ',
    ' ',
    '\n',
    'ä',
    'a\u0308',
    'Ａ',
    'K',
    'ß',
    '池',
    '🚀',
    '⑴',
  ];
  const texts = fc.array(fc.constantFrom(...pieces), { maxLength: 30 }).map((parts) => parts.join(''));
  fc.assert(
    fc.property(texts, fc.array(fc.nat(), { maxLength: 3 }), (text, picks) => {
      const terms = [...termsOf(text)];
      expect(new Set(hashesOf(text))).toEqual(new Set(terms.map(({ key }) => hashKey(key))));
      const keys = new Set(picks.map((pick) => terms[pick % terms.length]?.key ?? 'none'));
      expect(findTerms(text, keys)).toEqual(terms.filter(({ key }) => keys.has(key)));
    }),
    { seed: 1, numRuns: 2000 },
  );
});
