#!/usr/bin/env node
// An old Node has to be able to parse this file, so it uses no recent syntax.
require('./check-node.js');

const command = process.argv[2];
const isServer = command === 'serve' || (command === 'host' && process.argv[3] === 'connect');
const name = isServer ? 'server' : command === 'chat' ? 'chat' : 'cli';
const bundle = require('node:path').join(__dirname, `../dist/${name}.cjs`);
if (!require('node:fs').existsSync(bundle)) {
  console.error("Coppice isn't built. Run `npm run build` in its checkout.");
  process.exit(1);
}
require(bundle);
