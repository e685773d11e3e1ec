import { expect, test } from '@jest/globals';
import { CommandTable } from './command-table';

const command = (name, summary) => ({ name, summary, run: () => undefined });

test("a source's commands replace its earlier ones, and never a built-in one", () => {
  const table = new CommandTable([command('help', 'built in')]);
  table.offer('files', [command('old', 'found')]);
  table.offer('files', [command('Review', 'found'), command('HELP', 'found')]);
  expect(table.all.map(({ name }) => name)).toEqual(['help', 'Review']);
  expect(['help', 'review', 'old'].map((name) => table.find(name)?.summary)).toEqual([
    'built in',
    'found',
    undefined,
  ]);
});
