// npm start and npm run stack: runs `coppice` from the checkout, as if the caller had typed it.
import { join } from 'node:path';
import { ensureBuilt } from './steps/ensure-built.mjs';
import { root } from './steps/root.mjs';

await ensureBuilt();

const { env } = process;
process.chdir(env.INIT_CWD ?? '.');
env.PWD = process.cwd();
// The agent's commands inherit this environment, and mustn't take our packages for those of the user's project.
env.PATH = env.PATH?.replace(/^(?:[^:]*\/node_modules\/\.bin:)+(?:[^:]*\/node-gyp-bin:)?/, '');
for (const name of Object.keys(env).filter((name) => /^(npm_|INIT_CWD$)/.test(name))) delete env[name];
env.COPPICE_DEMO_FALLBACK = '1';

process.argv[1] = join(root, 'bin/coppice.js');
await import('../bin/coppice.js');
