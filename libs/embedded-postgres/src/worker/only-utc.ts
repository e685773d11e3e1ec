import type { Extension } from '@electric-sql/pglite';

/** The part of Emscripten's module that unpacks PGlite's own files. */
interface Unpacker {
  FS_createDataFile: (path: string, ...rest: unknown[]) => void;
}

const OTHER_ZONE = /\/timezone\/(?!(Etc\/)?(UTC|GMT0?)$)/;

function skipOtherZones(module: unknown): void {
  const unpacker = module as Unpacker;
  const create = unpacker.FS_createDataFile;
  unpacker.FS_createDataFile = (path, ...rest) => {
    if (!OTHER_ZONE.test(path)) create(path, ...rest);
  };
}

/** Of the 700 files that PGlite unpacks at each start, 600 are time zones. The store's SQL uses only UTC. */
export const onlyUtc: Extension = {
  name: 'only UTC',
  setup: async (_pglite, options: { preRun?: unknown[] }) => ({
    emscriptenOpts: { ...options, preRun: [...(options.preRun ?? []), skipOtherZones] },
  }),
};
