import { isMainThread } from 'node:worker_threads';
import { hideProviderVariables, processEnvironment } from '@coppice/models/process-environment';
import { EXIT_HOME_IN_USE, HEAP_FLAGS } from '@coppice/profile/gateway-record';
import { isStartedAtLogin } from '@coppice/profile/login-script';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { hasHeapFlags, heapFlags } from './heap';
import { parseInvocation, USAGE } from './invocation';
import { reportStart } from './lifetime';
import { HomeInUseError, HostRunningError } from './home/home-in-use';

const EXIT_FAILED = 1;
const EXIT_USAGE = 2;

async function serve([command, ...args]: string[]): Promise<void> {
  if (command === 'host')
    return (await import('./host/connect-host')).connectHost(args.slice(1), processEnvironment());
  const invocation = parseInvocation(args);
  // In a thread, the process is that of the SDK's user.
  if (isMainThread && !hasHeapFlags()) {
    const { replaceWithFlags, restartWithFlags } = await import('./restart-with-flags');
    if (invocation.kind === 'service') return restartWithFlags(heapFlags(invocation.service.name));
    // Node 20 can't, and needn't: it keeps little room for new objects by itself.
    if (invocation.kind === 'embedded') replaceWithFlags(HEAP_FLAGS);
  }
  hideProviderVariables();
  const env = processEnvironment();
  switch (invocation.kind) {
    case 'help':
      return console.log(USAGE);
    case 'embedded':
      return (await import('./embedded/serve-embedded')).serveEmbedded(env);
    case 'stack':
      return (await import('./stack/serve-stack')).serveStack(env, invocation.scale);
    case 'service':
      return (await import('./service/serve-service')).serveService(invocation.service, env);
    case 'check':
      return (await import('./service/health-socket')).checkService(env);
  }
}

async function fail(error: unknown): Promise<number> {
  // A system error, such as a full disk, says enough. Only a bug needs its stack.
  const expected = error instanceof CoppiceError || (error instanceof Error && 'syscall' in error);
  console.error(expected ? describeError(error) : error);
  await reportStart({ ready: false, reason: describeError(error) });
  if (error instanceof HostRunningError) return EXIT_HOME_IN_USE;
  // The service manager would try again after a failure, and so undo a later `gateway stop`.
  if (error instanceof HomeInUseError) return isStartedAtLogin(processEnvironment()) ? 0 : EXIT_HOME_IN_USE;
  return error instanceof CoppiceError && error.code === ProblemCode.INVALID_ARGUMENT
    ? EXIT_USAGE
    : EXIT_FAILED;
}

// The output may be a closed pipe, or a file on a full disk. Neither is a reason to skip a clean stop.
for (const output of [process.stdout, process.stderr]) output.on('error', () => undefined);

// A stop may have cut a start short, and what that left waiting mustn't keep the process alive.
void serve(process.argv.slice(2))
  .then(() => 0, fail)
  .then((exitCode) => process.exit(exitCode));
