// Most of a search's time goes to opening files. So the text of a large folder is kept in one temporary file, and a
// search of that tells which files can't match. Results never come from it: ripgrep still reads the other files.
import { isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import {
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readFileSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { looksBinary } from '@coppice/tools';
import { LRUCache } from 'lru-cache';
import { isLocalOnLinux } from '../changes/folder-watch';
import { runRipgrep, type Search } from './ripgrep';
import { type Stamp, StampThread } from './stamp-thread';
import { PCRE_FLAG } from './translate-pattern';

/** Fewer are searched about as quickly as ripgrep starts. */
const MIN_FILES = 1000;
const MAX_FOLDERS = 2;
const IDLE_MS = 10 * 60 * 1000;
const MAX_BYTES = 256 * 1024 * 1024;
/** A larger file takes longer to search than to open. */
const MAX_FILE_BYTES = 128 * 1024;
/** A pattern that matches more lines soon reaches a search's limit without the copy. */
const MAX_MATCHES = 2000;
/** The copy may hold far more than a search asks for, so a slow pattern mustn't use up the search's time on it. */
const CPU_LIMIT_SECONDS = 2;
/** Some file systems keep whole seconds, so a file that has just changed could change again under the same time. */
const SETTLED_MS = 2000;
/** Between these, the process does its other work. */
const FILES_AT_ONCE = { checked: 1000, copied: 200 };
/** From so many files on, a second thread checks half of them. */
const MIN_FILES_FOR_THREAD = 4000;
const [LINE_FEED, CARRIAGE_RETURN] = [10, 13];

interface CopiedFile extends Stamp {
  /** Where its text is in the copy. Empty for a binary file, which never matches. Unset for one that is always searched. */
  readonly place: { readonly start: number; readonly end: number } | undefined;
}

/** What a search of the copy found: where each matching line starts, in the bytes that the copy had. */
interface Matches {
  readonly starts: readonly number[];
  readonly sizeBytes: number;
}

const copies = new LRUCache<string, TextCopy>({
  max: MAX_FOLDERS,
  ttl: IDLE_MS,
  ttlAutopurge: true,
  updateAgeOnGet: true,
  dispose: (copy) => copy.close(),
});

/** The paths below `root`, in their order, less those that are known to have no match. */
export async function* possibleMatches(
  root: string,
  slices: AsyncIterable<string[]> | Iterable<string[]>,
  patternFlags: readonly string[],
  search: Search,
): AsyncGenerator<string[], void> {
  // PCRE2 is slower than opening files is. And a sandboxed command could lead the copying to files that it mayn't read.
  if (patternFlags.includes(PCRE_FLAG) || search.prefix) {
    yield* slices;
    return;
  }
  const copy = copies.get(root);
  const missing: string[] = [];
  let finding: Promise<Matches | undefined> | undefined;
  let possible: string[] = [];
  let count = 0;
  for await (const paths of slices) {
    count += paths.length;
    if (!copy || count < MIN_FILES) possible.push(...paths);
    else possible.push(...(await copy.narrow(paths, (finding ??= copy.find(patternFlags, search)), missing)));
    if (possible.length < MIN_FILES) continue;
    yield possible;
    possible = [];
  }
  yield possible;
  // From a folder's second search on, since many are searched only once.
  if (copy) copy.add(missing).catch(() => copies.delete(root));
  else if (count >= MIN_FILES && isLocalOnLinux(root)) copies.set(root, new TextCopy(root));
}

class TextCopy {
  readonly #prefix: string;
  readonly #files = new Map<string, CopiedFile>();
  #descriptor: number | undefined;
  #thread: StampThread | undefined;
  #sizeBytes = 0;
  /** Of versions that have been replaced since. */
  #staleBytes = 0;
  #isAdding = false;
  #isClosed = false;

  constructor(root: string) {
    this.#prefix = join(root, '/');
  }

  /** Undefined if the copy is of no use for this pattern. It never rejects. */
  async find(patternFlags: readonly string[], search: Search): Promise<Matches | undefined> {
    const sizeBytes = this.#sizeBytes;
    if (this.#descriptor === undefined) return { starts: [], sizeBytes };
    const args = [
      ...['--byte-offset', '--max-columns=1', `--max-count=${MAX_MATCHES}`, '--encoding=none', '--crlf'],
      ...['--text', ...patternFlags, `/proc/${process.pid}/fd/${this.#descriptor}`],
    ];
    const notes = new Set<string>();
    const onMessage = (message: string): void => void notes.add(message);
    const run = { args, cwd: '/', cpuLimitSeconds: CPU_LIMIT_SECONDS, onMessage };
    const output = await text(runRipgrep(run, { ...search, notes })).catch(() => undefined);
    // After a close, the descriptor may have been another file's.
    if (output === undefined || notes.size > 0 || this.#isClosed) return undefined;
    const starts = Array.from(output.matchAll(/^\d+/gm), Number);
    return starts.length < MAX_MATCHES ? { starts, sizeBytes } : undefined;
  }

  /** Adds to `missing` the paths that the copy doesn't have as they are now. */
  async narrow(
    paths: readonly string[],
    finding: Promise<Matches | undefined>,
    missing: string[],
  ): Promise<readonly string[]> {
    const state = { isOfUse: true };
    void finding.then((matches) => (state.isOfUse = matches !== undefined));
    // A watch would miss a write through a hard link, so each file's time is checked, while ripgrep runs.
    const isShared = paths.length >= MIN_FILES_FOR_THREAD && this.#files.size > 0;
    const ownCount = isShared ? paths.length >>> 1 : paths.length;
    const others = isShared
      ? (this.#thread ??= new StampThread()).read(this.#prefix, paths.slice(ownCount))
      : [];
    const own: (Stamp | undefined)[] = [];
    for (const path of paths.slice(0, ownCount)) {
      if (own.length % FILES_AT_ONCE.checked === 0) await nextTurn();
      if (!state.isOfUse) return paths;
      own.push(this.#files.has(path) ? readStamp(this.#prefix + path) : undefined);
    }
    const [stamps, matches] = [own.concat(await others), await finding];
    return paths.filter((path, index) => {
      const file = this.#files.get(path);
      const stamp = stamps[index];
      const isCurrent = file && file.inode === stamp?.inode && file.changedAtMs === stamp.changedAtMs;
      if (!isCurrent) missing.push(path);
      return !isCurrent || !matches || mayMatch(file, matches);
    });
  }

  /** Rejects if the copy can't be written, or is mostly stale. It must then be closed. */
  async add(paths: readonly string[]): Promise<void> {
    if (this.#isAdding) return;
    this.#isAdding = true;
    for (let at = 0; at < paths.length && this.#sizeBytes < MAX_BYTES; at += FILES_AT_ONCE.copied) {
      await nextTurn();
      if (this.#isClosed) return;
      this.#append(paths.slice(at, at + FILES_AT_ONCE.copied));
    }
    if (this.#staleBytes > this.#sizeBytes / 2) throw new Error('Most of the copy is stale');
    this.#isAdding = false;
  }

  close(): void {
    this.#isClosed = true;
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
    this.#files.clear();
    this.#thread?.close();
  }

  #append(paths: readonly string[]): void {
    const texts: Buffer[] = [];
    for (const path of paths) {
      const found = readSettled(this.#prefix + path);
      if (!found) continue;
      const { inode, changedAtMs } = found;
      const lines = this.#sizeBytes + (found.lines?.length ?? 0) > MAX_BYTES ? undefined : found.lines;
      const old = this.#files.get(path)?.place;
      if (old) this.#staleBytes += old.end - old.start;
      const place = lines && { start: this.#sizeBytes, end: (this.#sizeBytes += lines.length) };
      this.#files.set(path, { inode, changedAtMs, place });
      if (lines) texts.push(lines);
    }
    try {
      writeFileSync((this.#descriptor ??= openNamelessFile()), Buffer.concat(texts));
    } catch (error) {
      this.close();
      throw error;
    }
  }
}

function readStamp(path: string): Stamp | undefined {
  try {
    const { ino, ctimeMs } = lstatSync(path);
    return { inode: ino, changedAtMs: ctimeMs };
  } catch {
    return undefined;
  }
}

function mayMatch(file: CopiedFile, { starts, sizeBytes }: Matches): boolean {
  if (!file.place || file.place.end > sizeBytes) return true;
  const { start, end } = file.place;
  let [low, high] = [0, starts.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((starts[middle] ?? Infinity) < start) low = middle + 1;
    else high = middle;
  }
  return (starts[low] ?? Infinity) < end;
}

/** Undefined if it can't be read, or has just changed. */
function readSettled(path: string): (Omit<CopiedFile, 'place'> & { lines: Buffer | undefined }) | undefined {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
    const stats = fstatSync(descriptor);
    if (!stats.isFile() || Date.now() - stats.ctimeMs < SETTLED_MS) return undefined;
    // A network drive may be mounted below a local folder.
    const lines =
      stats.size <= MAX_FILE_BYTES && isLocalOnLinux(path) ? asLines(readFileSync(descriptor)) : undefined;
    return { inode: stats.ino, changedAtMs: stats.ctimeMs, lines };
  } catch {
    return undefined;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Whole lines, which match among other files' just as they do alone. Undefined where ripgrep would read them otherwise. */
function asLines(content: Buffer): Buffer | undefined {
  if (looksBinary(content)) return Buffer.alloc(0);
  const isDecoded = !isUtf8(content) || content.toString('utf8', 0, 3) === '\uFEFF';
  if (isDecoded || content.at(-1) === CARRIAGE_RETURN) return undefined;
  return content.at(-1) === LINE_FEED ? content : Buffer.concat([content, Buffer.of(LINE_FEED)]);
}

/** Ripgrep opens it through /proc, which no other user can. It is gone when this process is. */
function openNamelessFile(): number {
  const path = join(tmpdir(), `coppice-${randomUUID()}`);
  const descriptor = openSync(path, 'wx', 0o600);
  unlinkSync(path);
  return descriptor;
}
