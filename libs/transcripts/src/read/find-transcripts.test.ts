import { symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { makeTempDir } from '@coppice/testing';
import { expect, test } from 'vitest';
import { saved } from '../../test/read';
import { findTranscripts } from './find-transcripts';

test('a folder is searched as its agent would search it', async () => {
  const [home, elsewhere] = [makeTempDir(), makeTempDir()];
  const wanted = [
    '.claude/projects/-app/a/subagents/workflows/w/agent-1.jsonl',
    '.claude/projects/-app/a.jsonl',
    '.codex/archived_sessions/rollout-b.jsonl',
    '.codex/sessions/2026/01/02/rollout-c.jsonl',
  ];
  const others = [
    '.claude/plugins/one/sample.jsonl',
    '.claude/projects/-app/._a.jsonl',
    '.claude/projects/-app/a.orphaned-1-x.jsonl',
    '.codex/sessions/2026/01/02/rollout-c.jsonl.zst',
    '.codex/worktrees/app/sample.jsonl',
    'app/node_modules/one/sample.jsonl',
  ];
  for (const name of [...wanted, ...others]) saved('', name, home);
  saved('', 'moved.jsonl', elsewhere);
  symlinkSync(elsewhere, join(home, '.claude/projects/-moved'));
  symlinkSync('.', join(home, '.claude/projects/-round'));
  symlinkSync('gone', join(home, '.claude/projects/-app/dangling.jsonl'));

  expect((await findTranscripts([home])).map(({ path }) => relative(home, path))).toEqual(
    wanted.toSpliced(2, 0, '.claude/projects/-moved/moved.jsonl'),
  );
});
