import { chosenServer, remoteEndpoint, usesRemoteGateway } from '@coppice/client/launch';
import { BackgroundHost } from '@coppice/client/team';
import { hostLogPath, type JoinedServer, readJoinedServer, readOwnHost } from '@coppice/profile/joined';
import { describeError, required } from '@coppice/protocol';
import type { Cli } from '../cli';
import { callOnce } from '../gateway-state';
import { type Finding, ok, problem, warning } from './finding';

/** Which server commands use and as whom, and how this machine's host is. It starts nothing. */
export async function checkTeam(cli: Cli): Promise<Finding[]> {
  const { home, env } = cli;
  const [joined, chosen] = [readJoinedServer(home), chosenServer(home, env)];
  const findings = await Promise.all([
    usesRemoteGateway(cli) ? checkCaller(cli) : [],
    chosen?.hostName ? checkOwnHost(cli, chosen) : [],
  ]);
  const unused =
    joined && !chosen
      ? [ok('server', `This machine has joined ${joined.address}, which isn't in use here.`)]
      : [];
  return [...findings.flat(), ...unused];
}

async function checkCaller({ home, env }: Cli): Promise<Finding[]> {
  const endpoint = required(remoteEndpoint(home, env), 'the remote gateway');
  try {
    const { token } = await callOnce(endpoint, ({ team }, options) => team.getCaller({}, options));
    const { person, readOnly } = required(token, 'the token');
    return [ok('server', `${endpoint.address}, as ${person}${readOnly ? ', for reading only' : ''}`)];
  } catch {
    // The check of the gateway says why it doesn't answer.
    return [];
  }
}

async function checkOwnHost(cli: Cli, server: JoinedServer): Promise<Finding[]> {
  const name = server.hostName;
  const record = readOwnHost(cli.home);
  const log = `See ${hostLogPath(cli.home)}.`;
  if (!record) return [ok('host', `${name}, not running; a prompt on this machine starts it`)];
  if (!record.isRunning)
    return [
      warning(
        'host',
        `${name} has crashed, so its sessions wait.`,
        `${log} To start it, run: coppice host start`,
      ),
    ];
  const trouble = await new BackgroundHost(cli, server).serve().catch(describeError);
  return [trouble ? problem('host', `${name} is offline. ${trouble}`, log) : ok('host', `${name}, online`)];
}
