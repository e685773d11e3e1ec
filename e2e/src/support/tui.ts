import { execFileSync, spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { coppiceScript } from '@coppice/profile/gateway-record';
import type { Cluster } from '@coppice/testing';
import xterm from '@xterm/headless';

/** Esc is in its unambiguous form, so that the key after it can't be read as Alt with that key. */
export const KEY = {
  enter: '\r',
  tab: '\t',
  shiftTab: '\x1b[Z',
  escape: '\x1b[27u',
  backspace: '\x7f',
  up: '\x1b[A',
  down: '\x1b[B',
  altUp: '\x1b[1;3A',
  altShiftUp: '\x1b[1;4A',
  altEnter: '\x1b\r',
  ctrl: (letter: string): string => String.fromCharCode(letter.charCodeAt(0) & 0x1f),
  paste: (text: string): string => `\x1b[200~${text}\x1b[201~`,
} as const;

export interface TuiOptions {
  readonly cwd?: string;
  readonly columns?: number;
  readonly rows?: number;
  readonly env?: Record<string, string>;
}

const OTHER_ENTER = '\x1b[13u';
const PATIENCE_MS = 20_000;
const FRAME_START = '\x1b[?2026h';
const FRAME_END = '\x1b[?2026l';

/** `coppice` on a pseudo-terminal, through script(1), with an emulator that keeps its screen. */
export class TuiDriver {
  /** Every byte that it wrote. */
  output = '';
  readonly emulator: xterm.Terminal;
  readonly ended: Promise<{ exitCode: unknown; screen: string }>;
  readonly #child;
  readonly #painted = new EventEmitter();
  readonly #identityFile: string;
  #screen = '';
  #lastTyped = '';

  constructor(cluster: Pick<Cluster, 'env' | 'workDir' | 'home'>, words = '', options: TuiOptions = {}) {
    const { cwd = cluster.workDir, columns = 100, rows = 30 } = options;
    this.emulator = new xterm.Terminal({ cols: columns, rows, scrollback: 10_000, allowProposedApi: true });
    this.#identityFile = join(mkdtempSync(join(cluster.home, 'terminal-')), 'identity');
    const env = {
      ...cluster.env,
      TERM: 'xterm-256color',
      SHELL: '/bin/sh',
      NODE: process.execPath,
      CLI: coppiceScript(),
      IDENTITY: this.#identityFile,
      ...options.env,
    };
    const setUp = `stty cols ${columns} rows ${rows}; echo $$ "$(tty)" >"$IDENTITY"`;
    const command = `${setUp}; exec "$NODE" "$CLI" ${words}`;
    this.#child = spawn('script', ['-qefc', command, '/dev/null'], { cwd, env });
    this.#child.stdin.on('error', () => undefined);
    this.#child.stdout.setEncoding('utf8').on('data', (text: string) => {
      this.output += text;
      const isMidFrame = this.output.lastIndexOf(FRAME_START) > this.output.lastIndexOf(FRAME_END);
      this.emulator.write(text, () => isMidFrame || this.#read());
    });
    this.ended = once(this.#child, 'close').then(async ([exitCode]: unknown[]) => {
      await new Promise<void>((resolve) => this.emulator.write('', resolve));
      this.#read();
      return { exitCode, screen: this.#screen };
    });
  }

  /** The last whole frame as text, with the scrollback above it. */
  get screen(): string {
    return this.#screen;
  }

  /** What stands between the last two rules. */
  get composer(): string {
    const parts = this.#screen.split(/^──.*$/m);
    return parts.length > 2 ? (parts.at(-2) ?? '').trim() : '';
  }

  /** Resolves with the screen once it has the text. */
  shows(wanted: string | RegExp): Promise<string> {
    return this.until(() => has(this.#screen, wanted), `show ${String(wanted)}`);
  }

  hides(unwanted: string | RegExp): Promise<string> {
    return this.until(() => !has(this.#screen, unwanted), `hide ${String(unwanted)}`);
  }

  composerHolds(text: string): Promise<string> {
    return this.until(() => this.composer === text, `have ${JSON.stringify(text)} in the composer`);
  }

  /** Resolves once it takes keys. */
  ready(): Promise<string> {
    return this.shows(/^──/m);
  }

  async until(holds: () => boolean, what: string): Promise<string> {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    while (!holds()) {
      await once(this.#painted, 'frame', { signal }).catch(() => {
        throw new Error(`The screen didn't ${what}:\n${this.#screen}`);
      });
    }
    return this.#screen;
  }

  /** A test reads faster than a person, so an Enter that follows the last call's is spelt differently, and is no repeat. */
  type(...keys: string[]): void {
    const typed = keys.join('');
    this.#lastTyped = this.#lastTyped.endsWith(KEY.enter) ? typed.replace(/\r/gy, OTHER_ENTER) : typed;
    this.#child.stdin.write(this.#lastTyped);
  }

  /** Types a line, and Enter. */
  submit(text: string): void {
    this.type(text, KEY.enter);
  }

  resize(columns: number, rows: number): void {
    this.emulator.resize(columns, rows);
    execFileSync('stty', ['-F', this.#identity.device, 'cols', `${columns}`, 'rows', `${rows}`]);
  }

  signal(name: NodeJS.Signals): void {
    process.kill(this.#identity.pid, name);
  }

  /** Hangs the terminal up. */
  async close(): Promise<void> {
    this.#child.kill('SIGKILL');
    await this.ended;
  }

  get #identity(): { pid: number; device: string } {
    const [pid, device = ''] = readFileSync(this.#identityFile, 'utf8').trim().split(' ');
    return { pid: Number(pid), device };
  }

  #read(): void {
    const { active } = this.emulator.buffer;
    const row = (_: unknown, index: number): string =>
      active.getLine(index)?.translateToString().trimEnd() ?? '';
    this.#screen = Array.from({ length: active.length }, row).join('\n').trimEnd();
    this.#painted.emit('frame');
  }
}

function has(screen: string, wanted: string | RegExp): boolean {
  return typeof wanted === 'string' ? screen.includes(wanted) : wanted.test(screen);
}
