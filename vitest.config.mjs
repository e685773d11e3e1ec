import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { globSync } from 'tinyglobby';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';
import { useBuiltWorkers } from './scripts/steps/built-workers.mjs';

const FILES = globSync('{libs,services,apps,deploy,e2e}/**/*.test.ts', { ignore: '**/node_modules' });

/** Neither can be undone, so a file that does one of them gets a process of its own. */
const CHANGES_ITS_PROCESS = /\b(vi\.mock|startTracing)\(/;
const isolated = FILES.filter((file) => CHANGES_ITS_PROCESS.test(readFileSync(file, 'utf8')));

/** Slowest first: these start processes or a database of their own, which takes long however short their file is. */
const SLOW = [
  /\/e2e\/src\/processes\/|\/dashboard\.test\.ts$/,
  /\/e2e\/src\/(dashboard|chaos)\/|\/three-machines\.test\.ts$/,
  /\/(e2e|deploy|libs\/embedded-postgres)\/src\/|\.property\.test\.ts$/,
];

function rank({ moduleId, project }) {
  // Among the others, an isolated file would end the worker that it replaces.
  if (project.config.isolate) return -1;
  return [...SLOW, /./].findIndex((pattern) => pattern.test(moduleId));
}

/** With no timings from an earlier run, Vitest goes by size, and a slow file that starts last leaves workers idle. */
class SlowFirstSequencer extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

/** The workers and what they start keep every core busy, so V8's helper threads only add to the work. */
const WORKER_FLAGS = [
  '--min-semi-space-size=64',
  '--max-semi-space-size=64',
  '--single-threaded-gc',
  // Node 20 optimizes much code that a test runs too briefly to repay. Later versions lack this flag.
  ...(process.versions.node.startsWith('20.') ? ['--interrupt-budget=700000'] : []),
];

const builtWorkers = useBuiltWorkers();

const project = (name, include, isolate) => ({
  plugins: [builtWorkers],
  test: {
    name,
    include,
    isolate,
    setupFiles: 'libs/testing/src/restore-process.ts',
    sequence: { hooks: 'list' },
    // Compiling the services takes ten seconds, which a later run needn't spend.
    experimental: { fsModuleCache: true },
    execArgv: WORKER_FLAGS,
    // Only a guard against a hang, so it leaves room for a busy machine.
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});

export default defineConfig({
  test: {
    globalSetup: 'scripts/test-setup.mjs',
    sequence: { sequencer: SlowFirstSequencer },
    // An end-to-end test keeps about two cores busy with the processes that it starts, but it also waits a lot.
    maxWorkers: Math.max(4, Math.floor(availableParallelism() / 2)),
    projects: [
      project('isolated', isolated, true),
      // A worker loads each module once for all its files, which costs a fraction of loading it for each.
      project(
        'shared',
        FILES.filter((file) => !isolated.includes(file)),
        false,
      ),
    ],
  },
});
