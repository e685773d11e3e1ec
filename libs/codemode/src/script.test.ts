import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { ComputingLimit } from './computing-limit';
import { Script } from './script';

const LIMIT_MS = 200;

function processorMsSince(start) {
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1000;
}

test.runIf(process.platform === 'linux')(
  "a script's limit counts only the time of its own thread",
  async () => {
    const source = 'await tools.begin({}); for (;;);';
    const setup = {
      source,
      startedAt: new Date(),
      catalog: { tools: [{ name: 'begin' }] },
      limitSeconds: LIMIT_MS / 1000,
    };
    const scripts = [new Script(setup), new Script(setup)];
    await Promise.all(scripts.map((script) => script.advance([])));
    const record = [{ name: 'begin', arguments: '{}', isOk: true, text: '', endedAt: new Date() }];
    const start = process.cpuUsage();
    const endings = Promise.all(scripts.map((script) => script.advance(record)));
    // A busy machine, at its worst: the process gets no time for as long as the limit.
    execFileSync('sh', ['-c', `kill -STOP $PPID; sleep ${LIMIT_MS / 1000}; kill -CONT $PPID`]);
    for (const { text } of await endings) expect(text).toContain('computed for over 0.2 s');
    // Each had used a little before its call.
    expect(processorMsSince(start)).toBeGreaterThan(scripts.length * LIMIT_MS * 0.8);
  },
);

test("where a thread's time is unknown, time in which the process doesn't run isn't counted", async () => {
  const start = process.cpuUsage();
  let isPassed = false;
  new ComputingLimit(0, 50, () => (isPassed = true)).resume();
  // Blocked for longer than the limit, as by a busy machine.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60);
  while (!isPassed) await new Promise(setImmediate);
  expect(processorMsSince(start)).toBeGreaterThanOrEqual(50);
});
