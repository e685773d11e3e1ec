#!/usr/bin/env node
// An old Node has to be able to parse this file, so it uses no recent syntax.
import './check-node.js';
import { existsSync } from 'fs';
import modules from 'module';

// From Node 22 on, later starts skip the compiling.
if (modules.enableCompileCache) modules.enableCompileCache();

const bundle = new URL(process.argv[2] === 'serve' ? '../dist/server.js' : '../dist/cli.js', import.meta.url);
if (!existsSync(bundle)) {
  console.error("Coppice isn't built. Run `npm run build` in its checkout.");
  process.exit(1);
}
import(bundle.href);
