import { PassThrough, Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { runCli } from '@coppice/cli/run-cli';
import { type InProcessServices, serveInProcess } from '@coppice/deploy/in-process';
import { type CliOptions, type CliResult, cliResult, Cluster, type ClusterOptions } from '@coppice/testing';

/** The commands that run in this process now. They share its working directory. */
let running = 0;
const ownDirectory = process.cwd();

/** The services and the commands in the test's own process, which saves the seconds that each takes to start. */
export class InProcessCluster extends Cluster {
  services: InProcessServices | undefined;

  constructor(options: ClusterOptions) {
    super('embedded', options);
    this.writeConfig(options.config ?? {});
  }

  override async start(): Promise<void> {
    this.services ??= await serveInProcess(this.env);
  }

  /** A command gets a process if it has variables of its own, or if another one holds the working directory. */
  override async cli(args: readonly string[], options: CliOptions = {}): Promise<CliResult> {
    const { cwd = this.workDir, stdin = '' } = options;
    if (options.env || (running > 0 && cwd !== process.cwd())) return super.cli(args, options);

    const [stdout, stderr] = [new PassThrough(), new PassThrough()];
    const printed = Promise.all([text(stdout), text(stderr)]);
    process.chdir(cwd);
    running++;
    const exitCode = await runCli([...args], {
      env: this.env,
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

  protected override async stopServices(): Promise<void> {
    await this.services?.stop();
  }
}
