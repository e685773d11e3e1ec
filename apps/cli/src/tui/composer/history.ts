import { createHash } from 'node:crypto';
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Home } from '@coppice/profile/home';

const KEPT = 100;
const LONGEST_KEPT = 20_000;

interface Place {
  readonly profile: string;
  readonly cwd: string;
}

/** What was typed in a directory, a JSON string a line. It is a convenience, so trouble with its file stops nothing. */
export class History {
  constructor(private readonly home: Home) {}

  /** Oldest first. */
  load(place: Place): string[] {
    try {
      const lines = readFileSync(this.#pathOf(place), 'utf8').trimEnd().split('\n');
      const kept = lines.slice(-KEPT);
      if (lines.length > 2 * KEPT) writeFileSync(this.#pathOf(place), `${kept.join('\n')}\n`);
      return kept.flatMap(textIn);
    } catch {
      return [];
    }
  }

  add(place: Place, text: string): void {
    if (text.trim() === '' || text.length > LONGEST_KEPT) return;
    const path = this.#pathOf(place);
    try {
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      appendFileSync(path, `${JSON.stringify(text)}\n`, { mode: 0o600 });
    } catch {
      // The editor still has it.
    }
  }

  #pathOf({ profile, cwd }: Place): string {
    const hash = createHash('sha256').update(cwd).digest('hex').slice(0, 16);
    return join(this.home.dataDir, 'history', profile, `${hash}.jsonl`);
  }
}

function textIn(line: string): string[] {
  try {
    const text: unknown = JSON.parse(line);
    return typeof text === 'string' ? [text] : [];
  } catch {
    return [];
  }
}
