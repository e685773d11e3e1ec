// Both versions of each file that an edit with an advance ticket changes, until its result is stored. Such an edit
// doesn't wait for the store to have them, so the next instance of the host finds them here.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { open, readdir, readFile, realpath, rm, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { FindChangesResponse } from '@coppice/protocol';
import { unlessMissing } from '../files/place';
import { saveFile } from '../files/save-file';

const KEEP_MS = 30 * 24 * 60 * 60 * 1000;
/** This file has the time at which the folder was made. */
const BEGINNING = 'since';

export class EditJournal {
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
    this.#begin();
  }

  /** An edit made at that time would still be here. A new home, as in a container that was replaced, knows of none. */
  reachesBackTo(atMs: number): boolean {
    try {
      const sinceMs = parseInt(readFileSync(this.#pathOf(BEGINNING), 'utf8'));
      return Math.max(sinceMs, Date.now() - KEEP_MS) <= atMs;
    } catch {
      return false;
    }
  }

  has(ticket: string): boolean {
    return existsSync(this.#pathOf(ticket));
  }

  async save(ticket: string, record: FindChangesResponse): Promise<void> {
    this.#begin();
    const content = Buffer.from(FindChangesResponse.encode(record).finish());
    await saveFile(join(await realpath(this.#folder), basename(ticket)), content);
    // Without this, a power cut could keep the edit and lose its entry.
    const folder = await open(this.#folder);
    await folder.sync().finally(() => folder.close());
  }

  async read(ticket: string): Promise<FindChangesResponse> {
    return FindChangesResponse.decode(
      (await unlessMissing(readFile(this.#pathOf(ticket)))) ?? Buffer.alloc(0),
    );
  }

  /** What it fails to remove goes with `removeOld`. */
  remove(ticket: string): void {
    rm(this.#pathOf(ticket), { force: true }).catch(() => undefined);
  }

  /** Removes the entries of instances that died, and of runs that were never continued. */
  async removeOld(): Promise<void> {
    for (const name of (await unlessMissing(readdir(this.#folder))) ?? []) {
      const savedAtMs = (await unlessMissing(stat(this.#pathOf(name))))?.mtimeMs ?? 0;
      if (name !== BEGINNING && Date.now() - savedAtMs > KEEP_MS) this.remove(name);
    }
  }

  #begin(): void {
    try {
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
      writeFileSync(this.#pathOf(BEGINNING), String(Date.now()), { flag: 'wx' });
    } catch {
      // It has begun already, or else `save` fails too.
    }
  }

  #pathOf(ticket: string): string {
    return join(this.#folder, basename(ticket));
  }
}
