import { fsyncSync } from 'node:fs';
import type { PGlite } from '@electric-sql/pglite';
import { NodeFS } from '@electric-sql/pglite/nodefs';

type EmscriptenOptions = Parameters<NodeFS['init']>[1];

/** The part of Emscripten's file system that is used here. It is internal, so a test counts the fsync calls. */
interface EmscriptenNodeFs {
  tryFSOperation(operation: () => void): void;
  readonly stream_ops: {
    fsync?: (stream: { readonly nfd: number }) => number;
    write: (...args: unknown[]) => number;
  };
}

/** PGlite's own file system ignores fsync, so a power cut would lose what had been committed. */
export class DurableFs extends NodeFS {
  writtenBytes = 0;

  override init(pglite: PGlite, options: EmscriptenOptions): ReturnType<NodeFS['init']> {
    const amend = (module: unknown): void => {
      const files = (module as { NODEFS: EmscriptenNodeFs }).NODEFS;
      files.stream_ops.fsync = ({ nfd }) => {
        files.tryFSOperation(() => fsyncSync(nfd));
        return 0;
      };
      const { write } = files.stream_ops;
      files.stream_ops.write = (...args) => {
        const bytes = write(...args);
        this.writtenBytes += bytes;
        return bytes;
      };
    };
    return super.init(pglite, { ...options, preRun: [...(options.preRun ?? []), amend] });
  }
}
