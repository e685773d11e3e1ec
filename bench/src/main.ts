import { availableParallelism, cpus } from 'node:os';
import { benchList, benchTree } from './tree';
import { benchSearch, benchSize } from './search';
import { benchTurn } from './turn';

const BENCHMARKS: Record<string, () => Promise<void>> = {
  turn: benchTurn,
  tree: benchTree,
  list: benchList,
  search: benchSearch,
  size: benchSize,
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
const unknown = names.find((name) => !Object.hasOwn(BENCHMARKS, name));
if (unknown !== undefined) {
  console.error(`There is no benchmark "${unknown}". Choose from: ${Object.keys(BENCHMARKS).join(', ')}.`);
  process.exit(2);
}

console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}`);
for (const name of names) await BENCHMARKS[name]?.();
