import { expect, test } from 'vitest';
import { nameMcpTool, namesTool } from './mcp-names';

test('names are ones that every provider takes, and differ in more than letter case', () => {
  const taken = new Set();
  const tools = ['get', 'GET', 'a.b', 'a/b', '検索', '削除', `${'x'.repeat(100)}1`, `${'x'.repeat(100)}2`];
  const servers = ['a b', 'a__b', '店', 's'.repeat(200)];
  const names = servers.flatMap((server) => tools.map((tool) => nameMcpTool(server, tool, taken)));
  expect(names[0]).toBe('mcp__a_b__get');
  expect(names.filter((name) => !/^[\w-]{1,64}$/.test(name))).toEqual([]);
  expect(new Set(names.map((name) => name.toLowerCase())).size).toBe(servers.length * tools.length);
});

test.each([
  ['mcp__git', true],
  ['mcp__git__log__all', true],
  ['mcp__git__log', false],
  ['mcp__gi', false],
  ['mcp', false],
])('%s names mcp__Git__log__all: %s', (written, expected) => {
  expect(namesTool(written, 'mcp__Git__log__all')).toBe(expected);
});
