import { createHash } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Masker } from '@coppice/tools/masker';
import { CommandOutput } from '@coppice/workspace/command-output';
import { printTable, showBytes, showMs } from './report';

const MEGABYTES = 100;
const CHUNK_BYTES = 64 * 1024;
const KNOWN_VALUES = 20;
const MAX_MS_A_MEGABYTE = 50;
/** A run that kept its output would grow by at least 90 MB. */
const MAX_GROWTH_BYTES = 45 * 2 ** 20;

const digest = (seed: number): string => createHash('sha256').update(`${seed}`).digest('base64url');

/** Each gives the piece of output with this number. */
const OUTPUTS: Record<string, (number: number) => string> = {
  'Source code': (n) =>
    `  const result${n} = await client.request({ path: '/items/${n}', token: options.token });\n`,
  'Settings with passwords': (n) =>
    `service${n}:\n  host: db${n}.internal\n  port: 5432\n  user: shop\n  password: ${n % 2 === 0 ? 'correcthorse' : 'required'}\n`,
  'A test log in colour': (n) =>
    `  \x1b[32m✓\x1b[39m \x1b[2mhandles case ${n} of the parser (${n % 90} ms)\x1b[22m\n`,
  'A progress bar': (n) => `\r\x1b[KDownloading [${'#'.repeat(n % 40).padEnd(40)}] ${n % 100}%`,
  'One line of base64': (n) => digest(-n - 1),
  'A log with a secret in every tenth line': (n) =>
    `12:00:00 GET https://api.test/v1/items/${n} 200 ${n % 10 === 0 ? digest(n % KNOWN_VALUES) : 'anonymous'}\n`,
};

/** The clean-up and masking that a command's output goes through, in this process. */
export async function benchMasking(): Promise<void> {
  const rows = [
    ['Output', 'Processor time a megabyte', 'Resident after 10 MB', `Most, up to ${MEGABYTES} MB`],
  ];
  const known = Array.from({ length: KNOWN_VALUES }, (_, n) => ({ name: `KEY_${n}`, value: digest(n) }));
  for (const [name, piece] of Object.entries(OUTPUTS)) {
    const megabyte = Buffer.from(Array.from({ length: 30_000 }, (_, n) => piece(n)).join('')).subarray(
      0,
      2 ** 20,
    );
    const output = new CommandOutput(new Masker(known), (text) => void Buffer.from(text));
    const resident: number[] = [];
    const before = process.cpuUsage();
    for (let count = 0; count < MEGABYTES; count++) {
      for (let at = 0; at < megabyte.length; at += CHUNK_BYTES)
        output.write(megabyte.subarray(at, at + CHUNK_BYTES));
      resident.push(process.memoryUsage.rss());
      await nextTurn();
    }
    output.end();
    const { user, system } = process.cpuUsage(before);
    const ms = (user + system) / 1000 / MEGABYTES;
    const [early = 0, most] = [resident[9], Math.max(...resident)];
    rows.push([name, showMs(ms), showBytes(early), showBytes(most)]);
    if (ms < MAX_MS_A_MEGABYTE && most - early < MAX_GROWTH_BYTES) continue;
    console.error(`${name}: over ${MAX_MS_A_MEGABYTE} ms a megabyte, or not flat in memory.`);
    process.exitCode = 1;
  }
  printTable(`Masking ${MEGABYTES} MB of output, with ${KNOWN_VALUES} known values`, rows);
}
