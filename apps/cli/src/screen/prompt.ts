import { Writable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { printable } from './screen';

const CTRL_C = 3;

export interface PromptOptions {
  /** Takes the prompt away. */
  readonly signal?: AbortSignal;
  /** Doesn't show what is typed. */
  readonly hidden?: boolean;
}

export function canPrompt(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

/** A second press within this time is a bounce or a held key: nobody has read anything new since the first. */
export const REPEAT_MS = 500;

/** Drops what has been typed and not read, which the terminal would otherwise give to the next prompt. */
export async function dropTypeAhead(): Promise<void> {
  const { stdin } = process;
  if (stdin.readableEnded) return;
  // Only a raw terminal hands over a line that has no Enter yet.
  stdin.setRawMode(true);
  const drop = (keys: Buffer): unknown => keys.includes(CTRL_C) && process.emit('SIGINT');
  stdin.on('data', drop).resume();
  // The event loop polls for input between these two.
  await setImmediate();
  await setImmediate();
  stdin.off('data', drop).pause().setRawMode(false);
}

/** Anything but a yes is a no. */
export async function promptYesNo(question: string, signal?: AbortSignal): Promise<boolean> {
  return /^y(es)?$/i.test((await promptLine(`${question} [y/N] `, { signal }))?.trim() ?? '');
}

/** Reads a line from the terminal. Gives undefined after Ctrl+D or the signal. */
export function promptLine(
  label: string,
  { signal, hidden }: PromptOptions = {},
): Promise<string | undefined> {
  if (signal?.aborted || process.stdin.readableEnded) return Promise.resolve(undefined);
  const output = hidden ? new Writable({ write: (_chunk, _encoding, done) => done() }) : process.stderr;
  // Not imported, since most turns ask nothing.
  const { createInterface } = process.getBuiltinModule('node:readline');
  const editor = createInterface({ input: process.stdin, output, terminal: true, prompt: printable(label) });
  if (hidden) process.stderr.write(printable(label));
  editor.prompt();
  return new Promise((resolve) => {
    let typed: string | undefined;
    const close = (): void => editor.close();
    signal?.addEventListener('abort', close);
    // The terminal is raw while the line is edited, so Ctrl+C arrives as a key.
    editor.on('SIGINT', () => {
      process.emit('SIGINT');
      close();
    });
    editor.once('line', (line) => {
      typed = line;
      close();
    });
    editor.once('close', () => {
      signal?.removeEventListener('abort', close);
      if (hidden || typed === undefined) process.stderr.write('\n');
      resolve(typed);
    });
  });
}
