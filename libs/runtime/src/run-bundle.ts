// Loads the chunks of a program in dist/, and keeps what V8 has compiled of them for the next start. Node's own cache
// needs Node 22, and holds only a file's top level, so each start would compile every function that it calls.
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { cachedDataVersionTag } from 'node:v8';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';

export interface Bundle {
  readonly dir: string;
  /** The program's name, which stays the same from build to build. */
  readonly name: string;
  /** The first chunk. Its file's name holds a hash of the whole program. */
  readonly entry: string;
  /** Finds Coppice's home, which has the cache if `dir` can't. */
  readonly findDataDir: () => string;
}

interface Module {
  exports: unknown;
}

/** What a chunk's file evaluates to. */
type Chunk = (
  require: (id: string) => unknown,
  module: Module,
  importMeta: Pick<ImportMeta, 'url' | 'filename' | 'dirname'>,
) => void;

/** The first line of a cache's file. The chunks' code follows, in this order. */
interface Listing {
  readonly entry: string;
  readonly chunks: [name: string, bytes: number][];
  /** Of all the code. V8 doesn't check it, and crashes on damaged code. */
  readonly checksum: number;
}

/** By then a server has done the work that it was started for, and so has compiled the code for that too. */
const SAVE_AFTER_MS = 5000;
/** Each version of Node has files of its own. One that is still in use is made again at the next start. */
const KEEP_MS = 30 * 24 * 3600 * 1000;

export function runBundle(bundle: Bundle): void {
  const requireOutside = createRequire(join(bundle.dir, bundle.entry));
  const modules = new Map<string, Module>();
  let cache: CodeCache | undefined;

  function load(name: string): unknown {
    const filename = join(bundle.dir, name);
    const source = readChunk(filename);
    if (!cache?.isCurrent) cache = new CodeCache(bundle);
    const chunk = cache.compile(name, source).runInThisContext() as Chunk;
    const module = { exports: {} };
    modules.set(name, module);
    try {
      chunk(requireAny, module, { url: pathToFileURL(filename).href, filename, dirname: bundle.dir });
    } catch (error) {
      modules.delete(name);
      throw error;
    }
    return module.exports;
  }

  function readChunk(filename: string): string {
    try {
      return readFileSync(filename, 'utf8');
    } catch (error) {
      // For a chunk that an upgrade has removed, this throws the error that `isReplacedBuild` knows.
      requireOutside.resolve(filename);
      throw error;
    }
  }

  const requireAny = Object.assign(
    (id: string): unknown =>
      id.startsWith('./') ? (modules.get(id.slice(2))?.exports ?? load(id.slice(2))) : requireOutside(id),
    { resolve: requireOutside.resolve },
  );
  load(bundle.entry);
}

/** One file, for one program under one version of V8 and one set of its flags. A failure here only costs time. */
class CodeCache {
  readonly #tag = cachedDataVersionTag();
  readonly #bundle: Bundle;
  readonly #path: string | undefined;
  readonly #stored: Map<string, Buffer>;
  readonly #scripts = new Map<string, Script>();
  #saveTimer: NodeJS.Timeout | undefined;

  constructor(bundle: Bundle) {
    const folder = cacheFolder(bundle);
    this.#bundle = bundle;
    this.#path = folder && join(folder, `${bundle.name}-${this.#tag}`);
    this.#stored = this.#read();
  }

  /** False once one of V8's flags has been changed. */
  get isCurrent(): boolean {
    return this.#tag === cachedDataVersionTag();
  }

  compile(name: string, source: string): Script {
    const cachedData = this.#stored.get(name);
    const script = new Script(source, { filename: join(this.#bundle.dir, name), cachedData });
    this.#scripts.set(name, script);
    if ((!cachedData || script.cachedDataRejected) && !this.#saveTimer) {
      this.#saveTimer = setTimeout(this.#save, SAVE_AFTER_MS).unref();
      process.once('exit', this.#save);
    }
    return script;
  }

  #read(): Map<string, Buffer> {
    try {
      const data = this.#path ? readFileSync(this.#path) : Buffer.of();
      let offset = data.indexOf('\n') + 1;
      const { entry, chunks, checksum } = JSON.parse(data.toString('utf8', 0, offset)) as Listing;
      if (entry !== this.#bundle.entry || checksum !== crc32(data.subarray(offset))) return new Map();
      const stored = new Map(chunks.map(([name, bytes]) => [name, data.subarray(offset, (offset += bytes))]));
      if (offset === data.length) return stored;
    } catch {
      // There is none yet.
    }
    return new Map();
  }

  readonly #save = (): void => {
    clearTimeout(this.#saveTimer);
    this.#saveTimer = undefined;
    process.off('exit', this.#save);
    if (!this.#path || !this.isCurrent) return;
    // Another command may have added its chunks in the meantime.
    const code = this.#read();
    for (const [name, script] of this.#scripts) {
      const data = script.createCachedData();
      // V8 drops the code that a process hasn't run lately, such as that of its start.
      if (script.cachedDataRejected || data.length > (code.get(name)?.length ?? 0)) code.set(name, data);
    }
    const chunks: Listing['chunks'] = [...code].map(([name, data]) => [name, data.length]);
    const body = Buffer.concat([...code.values()]);
    const listing: Listing = { entry: this.#bundle.entry, chunks, checksum: crc32(body) };
    const draft = `${this.#path}.${process.pid}`;
    try {
      writeFileSync(draft, Buffer.concat([Buffer.from(`${JSON.stringify(listing)}\n`), body]), {
        flag: 'wx',
      });
      renameSync(draft, this.#path);
      removeOldFiles(dirname(this.#path));
    } catch {
      rmSync(draft, { force: true });
    }
  };
}

function removeOldFiles(folder: string): void {
  for (const path of readdirSync(folder).map((name) => join(folder, name)))
    if (Date.now() - statSync(path).mtimeMs > KEEP_MS) rmSync(path);
}

/**
 * Whoever can write the cache can run code as the user. So it is beside the program if that is the user's own, or else
 * in Coppice's home, which the sandbox hides. The temporary folder won't do: a session may work in it.
 */
function cacheFolder({ dir, findDataDir }: Bundle): string | undefined {
  const uid = process.getuid?.();
  for (const findParent of [...(statSync(dir).uid === uid ? [() => dir] : []), findDataDir]) {
    try {
      const folder = join(findParent(), `.coppice-code-${uid}`);
      // Not recursive, so that a cache never creates a home.
      if (!existsSync(folder)) mkdirSync(folder, { mode: 0o700 });
      const found = lstatSync(folder);
      if (found.isDirectory() && found.uid === uid && (found.mode & 0o777) === 0o700) return folder;
    } catch {
      continue;
    }
  }
  return undefined;
}
