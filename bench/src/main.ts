import { availableParallelism, cpus } from 'node:os';
import { benchList, benchTree } from './tree';
import { benchSearch, benchSize } from './search';
import { benchImport, benchLargeImport } from './import';
import { benchFirstPaint } from './first-paint';
import { benchTurn } from './turn';
import { benchDashboard } from './dashboard';

const BENCHMARKS: Record<string, () => Promise<void>> = {
  turn: benchTurn,
  tree: benchTree,
  list: benchList,
  search: benchSearch,
  size: benchSize,
  'first-paint': benchFirstPaint,
  dashboard: benchDashboard,
  import: benchImport,
  'import-large': benchLargeImport,
};

/** These take many minutes and gigabytes of disk, so they run only by name. */
const BY_NAME_ONLY = ['import-large'];

const usual = Object.keys(BENCHMARKS).filter((name) => !BY_NAME_ONLY.includes(name));
const names = process.argv.length > 2 ? process.argv.slice(2) : usual;
const unknown = names.find((name) => !Object.hasOwn(BENCHMARKS, name));
if (unknown !== undefined) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}`);
for (const name of names) await BENCHMARKS[name]?.();
