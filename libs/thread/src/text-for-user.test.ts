import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ADVICE, REWORDINGS } from './text-for-user';

const WRITERS = ['libs/workspace', 'libs/tools', 'services/session-store', 'services/turn-runner'];

test('each listed sentence is still written somewhere, so that rewording one shows no advice by accident', () => {
  const source = WRITERS.map((name) => join(import.meta.dirname, '../../..', name, 'src'))
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((path) => join(folder, path)))
    .filter((path) => /(?<!\.test|\.suite)\.ts$/.test(path))
    .map((path) => readFileSync(path, 'utf8').replace(/['"`] \+\s+['"`]/g, ''))
    .join('\n');
  // Of a pattern, each run of plain words.
  const partsOf = (text) =>
    typeof text === 'string' ? [text] : text.source.replace(/\\./g, '|').match(/[a-z][a-z ,']{5,}[a-z]/gi);
  const parts = [...ADVICE, ...REWORDINGS.map(([from]) => from)].flatMap(partsOf);
  expect(parts.filter((part) => !source.includes(part))).toEqual([]);
});
