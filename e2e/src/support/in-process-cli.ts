import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { runCli } from '@coppice/cli/run-cli';
import { type CliOptions, type CliResult, cliResult } from '@coppice/testing';

const READ_BY_THE_PROCESS = /^(PATH|TZ|NODE_\w+)$/;

/** The commands that run in this process now. They share its working directory. */
let running = 0;
const ownDirectory = process.cwd();

/**
 * Runs a command in the test's own process. It declines `serve`, a command with a variable that only a process heeds,
 * and one in another directory than those that are running.
 */
export function runCliInProcess(
  args: readonly string[],
  options: Required<CliOptions>,
): Promise<CliResult> | undefined {
  if (args[0] === 'serve') return undefined;
  const names = Object.keys(options.env).filter((name) => READ_BY_THE_PROCESS.test(name));
  if (names.some((name) => options.env[name] !== process.env[name])) return undefined;
  if (running > 0 && options.cwd !== process.cwd()) return undefined;
  return run(args, options);
}

async function run(args: readonly string[], { cwd, env, stdin }: Required<CliOptions>): Promise<CliResult> {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  const printed = Promise.all([text(stdout), text(stderr)]);
  process.chdir(cwd);
  running++;
  const exitCode = await runCli([...args], {
    // A process's environment has no undefined values.
    env: Object.fromEntries(Object.entries(env).filter(([, value]) => value !== undefined)),
    stdin: Readable.from([Buffer.from(stdin)]),
    stdout,
    stderr,
    on: () => undefined,
  }).finally(() => --running === 0 && process.chdir(ownDirectory));
  stdout.end();
  stderr.end();
  const [out, err] = await printed;
  return cliResult(args, exitCode, { stdout: out, stderr: err });
}
