import { buffer, text } from 'node:stream/consumers';
import type { Environment } from '@coppice/profile';
import { hasErrorCode } from '../files/place';
import { launch } from '../process/shell';

const NOT_INSTALLED = "git isn't installed on the workspace host";

export interface GitLaunch {
  readonly args: readonly string[];
  readonly env: Environment;
  readonly input: string | Buffer | undefined;
  readonly signal: AbortSignal | undefined;
}

export interface GitEnding {
  readonly exitCode: number;
  readonly stdout: Buffer;
  readonly stderr: string;
}

export async function launchGit({ args, env, input, signal }: GitLaunch): Promise<GitEnding> {
  signal?.throwIfAborted();
  // Git's own variables differ from call to call.
  const part = (isOwn: boolean): Environment =>
    Object.fromEntries(
      Object.entries(env).filter(([name, value]) => value !== undefined && /^GIT_\w+$/.test(name) === isOwn),
    );
  const git = launch({ argv: ['git', ...args], env: part(false), variables: part(true), input });
  const stop = (): void => git.kill('SIGTERM');
  signal?.addEventListener('abort', stop);
  const [stdout, stderr, exitCode] = await Promise.all([buffer(git.stdout), text(git.stderr), git.exitCode])
    .catch((cause: unknown) => {
      throw hasErrorCode(cause, 'ENOENT') ? new Error(NOT_INSTALLED, { cause }) : cause;
    })
    .finally(() => signal?.removeEventListener('abort', stop));
  signal?.throwIfAborted();
  if (exitCode === 127 && /git: .*not found/.test(stderr)) throw new Error(NOT_INSTALLED);
  return { exitCode, stdout, stderr };
}
