// npm test: installs what is missing, builds, and runs Vitest with the arguments given.
import { ensureBuilt } from './steps/ensure-built.mjs';
import { ensureServers } from './steps/ensure-servers.mjs';
import { runNode } from './steps/run-node.mjs';

await ensureBuilt();
await ensureServers();
await runNode(['node_modules/vitest/vitest.mjs', 'run', ...process.argv.slice(2)]);
