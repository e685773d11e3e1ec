import { appendFileSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SessionKind } from '@coppice/protocol';
import { afterAll, expect, test } from 'vitest';
import { PromptHistory } from './prompt-history';

const dataDir = mkdtempSync(join(tmpdir(), 'coppice-history-'));
afterAll(() => rmSync(dataDir, { recursive: true }));

test("a deleted session's prompts go from every directory, with the unmarked ones of its own", () => {
  const history = new PromptHistory({ dataDir });
  const [before, now] = ['/before', '/now'].map((cwd) => ({ profile: 'default', cwd }));
  const dir = join(dataDir, 'history/default');
  for (const place of [before, now]) {
    history.add(place, 'deleted', 'secret');
    history.add(place, 'other', 'kept');
  }
  for (const name of readdirSync(dir)) appendFileSync(join(dir, name), '"unmarked"\n');

  history.forget('a side thread', { ...now, kind: SessionKind.SIDE });
  expect(history.load(now)).toEqual(['secret', 'kept', 'unmarked']);
  history.forget('deleted', { ...now, kind: SessionKind.CHAT });
  expect([history.load(before), history.load(now)]).toEqual([['kept', 'unmarked'], ['kept']]);
});

test('the last 1,000 prompts are kept, of up to 20,000 characters each', () => {
  const history = new PromptHistory({ dataDir });
  const place = { profile: 'full', cwd: '/' };
  const prompts = [...Array.from({ length: 999 }, (_, index) => `${index}`), 'a'.repeat(20_000)];
  for (const text of [...prompts, 'b'.repeat(20_001)]) history.add(place, 'session', text);
  expect(history.load(place)).toEqual(prompts);
  history.add(place, 'session', 'one more');
  expect(history.load(place)).toEqual([...prompts.slice(1), 'one more']);
});
