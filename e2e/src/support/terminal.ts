import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import { coppiceScript } from '@coppice/profile/gateway-record';
import type { Cluster } from '@coppice/testing';

export interface Terminal {
  /** Resolves with what appeared since the last call, once that holds the text. */
  shows(text: string): Promise<string>;
  readonly ended: Promise<{ exitCode: unknown; screen: string }>;
  type(keys: string): void;
  kill(): void;
}

/** Runs `coppice` on a pseudo-terminal, through script(1). */
export function openTerminal(cluster: Cluster, words: string, cwd = cluster.workDir): Terminal {
  const env = {
    ...cluster.env,
    TERM: 'xterm',
    SHELL: '/bin/sh',
    NODE: process.execPath,
    CLI: coppiceScript(),
  };
  const child = spawn('script', ['-qefc', `exec "$NODE" "$CLI" ${words}`, '/dev/null'], { cwd, env });
  let output = '';
  let readTo = 0;
  child.stdout.setEncoding('utf8').on('data', (text: string) => (output += text));
  const screen = (): string => stripVTControlCharacters(output);
  const ended = once(child, 'close').then(([exitCode]: unknown[]) => ({ exitCode, screen: screen() }));
  async function shows(text: string): Promise<string> {
    while (!screen().includes(text, readTo)) {
      const more = await Promise.race([once(child.stdout, 'data'), ended]);
      if ('exitCode' in more && !screen().includes(text, readTo))
        throw new Error(`No "${text}" in:\n${screen()}`);
    }
    return screen().slice(readTo, (readTo = screen().length));
  }
  return {
    shows,
    ended,
    type: (keys) => void child.stdin.write(keys),
    kill: () => void child.kill('SIGKILL'),
  };
}
