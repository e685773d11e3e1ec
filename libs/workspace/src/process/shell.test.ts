import { EventEmitter } from 'node:events';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { launch } from './shell';
import { startWatchdog } from './watchdog';

// What Node gives when it has run out of descriptors: a child without an id or pipes, and then an error.
vi.mock('node:child_process', () => ({
  spawn() {
    const child = new EventEmitter();
    process.nextTick(() => child.emit('error', new Error('spawn EMFILE')));
    return child;
  },
}));

test.each([
  ['a watchdog', startWatchdog],
  ['a program', () => launch({ argv: ['true'], env: {} })],
  ['a program with long input', () => launch({ argv: ['true'], env: {}, input: Buffer.alloc(100_000) })],
])("%s that can't start fails its call, and not the process", async (_, start) => {
  expect(start).toThrow('too many processes or open files');
  await nextTurn();
});
