// An MCP server that misbehaves on request. It reports to a test over TCP, and that connection keeps it running
// after its stdin has closed.
import { spawn } from 'node:child_process';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';

const reports = connect(Number(process.argv[2]), '127.0.0.1');
reports.on('close', () => process.exit());
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const text = (value) => ({ content: [{ type: 'text', text: String(value) }] });
let count = 0;

const tools = {
  count: () => text(++count),
  env: () => text(JSON.stringify(process.env)),
  Look: () => text('looked'),
  'long.output': () => text('line\n'.repeat(20_000)),
  complain: () => ({ ...text('No such order'), isError: true }),
  babble: () => ({ content: 'no list' }),
  die() {
    console.error(`Giving up on ${process.env.ACCOUNT}`);
    process.exit(3);
  },
  hang() {
    // The child shares the connection, which so stays open for as long as either lives.
    spawn('sleep', ['300'], { stdio: ['ignore', reports, 'ignore'] });
    reports.write('hanging\n');
  },
};

const describe = (name) => ({
  name,
  inputSchema: { type: 'object', $schema: 'x', anyOf: [{ properties: { id: { type: 'string' } } }] },
  annotations: { readOnlyHint: name === 'Look' },
});

const INVALID = [{ name: 'listy', inputSchema: { type: 'array' } }, null];

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'unruly', version: '1' },
    instructions: `This is process ${process.pid}.`,
  }),
  'tools/list': ({ cursor }) =>
    cursor
      ? { tools: [...(process.env.SLOPPY ? INVALID : []), ...Object.keys(tools).slice(2).map(describe)] }
      : { tools: Object.keys(tools).slice(0, 2).map(describe), nextCursor: 'more' },
  'tools/call': ({ name }) => tools[name](),
};

console.log('Starting up\n{"level":"info"}');
reports.once('connect', () =>
  createInterface(process.stdin).on('line', (line) => {
    const { id, method, params = {} } = JSON.parse(line);
    const result = methods[method]?.(params);
    if (result) send({ id, result });
  }),
);
