import { once } from 'node:events';
import type { Writable } from 'node:stream';
import { styleText } from 'node:util';
import type { Environment } from '@coppice/profile/home';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';
export interface Styled {
  readonly style: Style;
  readonly text: string;
}
export type Span = string | Styled;
export type Line = Span | readonly Span[];
export type Output = Writable & { readonly isTTY?: boolean; readonly columns?: number };

export const styled = (style: Style, text: string): Styled => ({ style, text });

const ERASE_LINE = '\r\x1b[K';
const withoutWrapping = (text: string): string => `\x1b[?7l${text}\x1b[?7h`;

/** The only way to stdout and stderr. Style travels beside the text, so all text can be made printable here. */
export class Screen {
  readonly #stdout: Output;
  readonly #stderr: Output;
  readonly #env: Environment;
  readonly #stdoutGone = new AbortController();
  #midLine = false;
  #showsStatus = false;
  #closed = false;

  constructor(stdout: Output, stderr: Output, env: Environment) {
    this.#stdout = stdout;
    this.#stderr = stderr;
    this.#env = env;
    stdout.on('error', (error) => this.#stdoutGone.abort(error));
    // With stderr gone there is nowhere to say so, and the exit code still matters.
    stderr.on('error', () => undefined);
  }

  /** Aborts when nobody reads stdout any more, as after `| head`. */
  get stdoutGone(): AbortSignal {
    return this.#stdoutGone.signal;
  }

  /** Whether stderr is a terminal that can redraw a line. */
  get isLive(): boolean {
    return this.#stderr.isTTY === true && this.#env['TERM'] !== 'dumb';
  }

  /** Whether stdout is a terminal, and so read by a person and not by a script. */
  get isWatched(): boolean {
    return this.#stdout.isTTY === true;
  }

  /** Of stdout. A pipe has no limit. */
  get columns(): number {
    return this.#stdout.columns || Infinity;
  }

  /** A line for stdout. */
  print(line: Line): void {
    this.#toStdout(`${this.#render(line, this.#stdout)}\n`);
  }

  printAll(lines: readonly Line[]): void {
    for (const line of lines) this.print(line);
  }

  /** A piece of text for stdout, which may stop in the middle of a line. */
  stream(text: string): void {
    this.#toStdout(printable(text));
  }

  /** As `stream`, but it keeps CRLF, without which a patch wouldn't apply. False if anything had to be escaped. */
  streamPatch(text: string): boolean {
    const safe = text.split('\r\n').map(printable).join('\r\n');
    this.#toStdout(safe);
    return safe === text;
  }

  endLine(): void {
    if (this.#midLine) this.#toStdout('\n');
  }

  printJson(value: object): void {
    this.#toStdout(`${printableJson(value)}\n`);
  }

  /** A line for stderr. */
  note(line: Line): void {
    this.eraseStatus();
    const lineBreak = this.#sharesOpenLine ? '\n' : '';
    if (lineBreak) this.#midLine = false;
    this.#write(this.#stderr, `${lineBreak}${this.#render(line, this.#stderr)}\n`);
  }

  noteAll(lines: readonly Line[]): void {
    for (const line of lines) this.note(line);
  }

  /** A passing line on a terminal, which the next output replaces. */
  status(text: string): void {
    if (!this.isLive || this.#sharesOpenLine) return;
    const line = this.#render(styled('dim', text.replace(/\s+/g, ' ')), this.#stderr);
    this.#write(this.#stderr, ERASE_LINE + withoutWrapping(line));
    this.#showsStatus = true;
  }

  eraseStatus(): void {
    if (this.#showsStatus) this.#write(this.#stderr, ERASE_LINE);
    this.#showsStatus = false;
  }

  /** Waits while stdout's reader is behind, so that a long watch doesn't pile up in memory. */
  async drained(signal: AbortSignal): Promise<void> {
    if (this.#stdout.writableNeedDrain && !this.stdoutGone.aborted)
      await once(this.#stdout, 'drain', { signal });
  }

  /** Returns once all is written. Nothing is written after it. */
  async close(): Promise<void> {
    this.eraseStatus();
    this.endLine();
    this.#closed = true;
    const flush = (output: Output): Promise<unknown> => new Promise((resolve) => output.write('', resolve));
    await Promise.all([flush(this.#stdout), flush(this.#stderr)]);
  }

  get #sharesOpenLine(): boolean {
    return this.#midLine && this.#stdout.isTTY === true && this.#stderr.isTTY === true;
  }

  #toStdout(text: string): void {
    if (text === '' || this.stdoutGone.aborted) return;
    this.eraseStatus();
    this.#write(this.#stdout, text);
    this.#midLine = !text.endsWith('\n');
  }

  #write(output: Output, text: string): void {
    if (!this.#closed) output.write(text);
  }

  #render(line: Line, output: Output): string {
    const colours = output.isTTY === true && !this.#env['NO_COLOR'] && this.#env['TERM'] !== 'dumb';
    const renderSpan = (span: Span): string => {
      if (typeof span === 'string') return printable(span);
      const text = printable(span.text);
      return colours ? styleText(span.style, text, { validateStream: false }) : text;
    };
    return [line].flat().map(renderSpan).join('');
  }
}

/** Controls but for tab and newline, and the marks that reorder text so that it reads as something else. */
const UNSAFE = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;

const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Text that a terminal shows and doesn't obey. */
export function printable(text: string): string {
  return text.replaceAll('\r\n', '\n').replace(UNSAFE, escaped);
}

/** JSON.stringify leaves the 8-bit controls as they are. Escaped, they parse to the same value. */
function printableJson(value: unknown): string {
  return JSON.stringify(value).replace(UNSAFE, escaped);
}
