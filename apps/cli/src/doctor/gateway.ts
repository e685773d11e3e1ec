import { chosenServer } from '@coppice/client/launch';
import { VERSION } from '@coppice/protocol';
import type { Cli } from '../cli';
import { certificateAdvice } from '../gateway';
import { type GatewayState, lacksHost, readGatewayState } from '../gateway-state';
import { type Finding, ok, problem, warning } from './finding';

const NO_HOST = problem(
  'service',
  'workspace-host: none is connected, so a run that needs a file or a command waits.',
  'Where the projects are, run `coppice serve workspace-host` with COPPICE_GATEWAY and COPPICE_HOST_TOKEN_FILE. Start the gateway with the same COPPICE_HOST_TOKEN_FILE.',
);

const JOINED_ADVICE =
  "Check this machine's network, and then ask the server's owner. To work without the server, add --local, or run `coppice use local`.";

export async function checkGateway(cli: Cli): Promise<Finding[]> {
  const state = await readGatewayState(cli);
  if (state.mode === null) {
    if (state.trouble)
      return [warning('gateway', state.trouble, 'Once that is mended, run: coppice gateway start')];
    return [ok('gateway', 'not running; any command that needs it starts it')];
  }
  const isJoined = chosenServer(cli.home, cli.env) !== undefined;
  const advice = isJoined ? JOINED_ADVICE : adviceFor(state);
  if (state.trouble) return [problem('gateway', state.trouble, advice)];
  const summary = `${state.mode}, version ${state.version}, at ${state.grpcAddress}`;
  return [
    state.version === VERSION
      ? ok('gateway', summary)
      : warning(
          'gateway',
          summary,
          `This command is version ${VERSION}. Run the same version on both sides.`,
        ),
    ...[...state.services, ...state.servers].map(({ name, pid, trouble }) =>
      trouble ? problem('service', `${name}: ${trouble}`, advice) : ok('service', `${name}, process ${pid}`),
    ),
    // A team's server needs no host of its own.
    ...(lacksHost(state) && !isJoined ? [NO_HOST] : []),
  ];
}

function adviceFor({ mode, logPath, trouble }: GatewayState): string {
  if (mode === 'remote')
    return (
      certificateAdvice(trouble ?? '') ??
      "Check COPPICE_GATEWAY and COPPICE_TOKEN, and then that gateway's logs."
    );
  if (mode === 'stack') return "See the stack's output. It restarts a service that has died.";
  return `See ${logPath}. To restart it, run: coppice gateway stop && coppice gateway start`;
}
