import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Home } from './home';

const NOTE_BYTES = 2048;

export function stopNotePath(home: Home): string {
  return join(home.dataDir, 'stop-note');
}

/** Blanks the note. That also reserves its space, since the usual reason for a note is a full disk. */
export function resetStopNote(home: Home): void {
  writeFileSync(stopNotePath(home), ' '.repeat(NOTE_BYTES), { mode: 0o600 });
}

/** Tells later commands why the background process gave up. It overwrites in place, and needs no new block. */
export function leaveStopNote(home: Home, reason: string): void {
  const note = Buffer.alloc(NOTE_BYTES, ' ');
  note.write(reason);
  writeFileSync(stopNotePath(home), note, { flag: 'r+' });
}

export function readStopNote(home: Home): string | undefined {
  if (!existsSync(stopNotePath(home))) return undefined;
  return readFileSync(stopNotePath(home), 'utf8').trim() || undefined;
}
