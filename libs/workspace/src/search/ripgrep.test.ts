import { expect, test, vi } from 'vitest';
import { runRipgrep, startSearch } from './ripgrep';

vi.mock('@vscode/ripgrep', () => {
  throw new Error('Could not find the package for this platform.');
});

test('a missing ripgrep is named, with the way to get it', async () => {
  const run = { args: ['--version'], cwd: '/', onMessage: () => undefined };
  await expect(runRipgrep(run, startSearch(new AbortController().signal)).next()).rejects.toThrow(
    `@vscode/ripgrep-${process.platform}-${process.arch} is missing. Install Coppice again`,
  );
});
