import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import { coppiceScript } from '@coppice/profile/gateway-record';
import { untilIndexed } from './followers';
import { createLongSession } from './long-session';
import { timeSideBySide } from './measure';
import { createSession, type Product, takeTurn, withProduct } from './product';
import { printTable, showRatio, showTiming } from './report';

const ROUNDS = { rounds: 30, warmUpRounds: 3 };
const PATIENCE_MS = 60_000;
const LAST_WORDS = 'TheLastWords';
const COMPOSER_RULE = '────';
/** The end of a synchronized update, at which a terminal shows what it was sent. */
const FRAME_END = '\x1b[?2026l';

export function benchFirstPaint(): Promise<void> {
  return withProduct('embedded', async (product) => {
    const emptyId = await createSession(product);
    const longId = await createLongSession(product, 100_000);
    product.model.respondBy(() => LAST_WORDS);
    await takeTurn(product, longId, 'Go on.');
    await untilIndexed(product);
    const { empty, long } = await timeSideBySide(
      {
        empty: () => paint(product, emptyId, [COMPOSER_RULE]),
        long: () => paint(product, longId, [COMPOSER_RULE, LAST_WORDS]),
      },
      ROUNDS,
    );
    printTable('From the start of `coppice --resume ID` to its first paint, embedded', [
      ['Empty', '100,000 entries', 'Ratio'],
      [showTiming(empty), showTiming(long), showRatio(long.medianMs / empty.medianMs)],
    ]);
  });
}

/** Runs the terminal UI on a pseudo-terminal, until a whole frame has brought all that is wanted. */
async function paint({ cluster }: Product, sessionId: string, wanted: readonly string[]): Promise<void> {
  const env = {
    ...cluster.env,
    TERM: 'xterm-256color',
    SHELL: '/bin/sh',
    NODE: process.execPath,
    CLI: coppiceScript(),
  };
  const command = `stty cols 120 rows 40; exec "$NODE" "$CLI" --resume ${sessionId}`;
  const terminal = spawn('script', ['-qefc', command, '/dev/null'], {
    cwd: cluster.workDir,
    env,
    timeout: PATIENCE_MS,
  });
  let output = '';
  for await (const text of terminal.stdout.setEncoding('utf8')) {
    output += String(text);
    const shown = stripVTControlCharacters(output.slice(0, Math.max(output.lastIndexOf(FRAME_END), 0)));
    if (!wanted.every((part) => shown.includes(part))) continue;
    terminal.kill('SIGKILL');
    await once(terminal, 'exit');
    return;
  }
  throw new Error(`The terminal UI ended before it painted:\n${stripVTControlCharacters(output)}`);
}
