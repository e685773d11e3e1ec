import { mkdtempSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** An empty folder, with no link in its path. It lies in the run's own TMPDIR, and is deleted with that. */
export function makeTempDir(): string {
  return realpathSync(mkdtempSync(join(tmpdir(), 'dir-')));
}
