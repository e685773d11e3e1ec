import { chosenServer } from '@coppice/client/launch';
import { loadProfile } from '@coppice/profile';
import { ApprovalMode, DEFAULT_PROFILE } from '@coppice/protocol';
import { Sandbox } from '@coppice/workspace/sandbox';
import type { Cli } from '../cli';
import { callOnce, runningEndpoint } from '../gateway-state';
import { type Finding, ok, problem, warning } from './finding';

export async function checkSandbox(cli: Cli): Promise<Finding[]> {
  const hasOwnHost = Boolean(chosenServer(cli.home, cli.env)?.hostName);
  const fault = await (hasOwnHost ? new Sandbox(cli.env).problem() : sandboxProblem(cli));
  // The check of the gateway says why it or its host doesn't answer.
  if (fault === undefined) return [];
  if (fault === '') return [ok('sandbox', 'works')];
  const profile = await loadProfile(cli.home, hasOwnHost ? DEFAULT_PROFILE : cli.profile).catch(
    () => undefined,
  );
  return profile?.config.approval === ApprovalMode.SANDBOX
    ? [
        problem(
          'sandbox',
          fault,
          'Until then no session can start, since config.yml asks for the mode sandbox.',
        ),
      ]
    : [warning('sandbox', fault, 'Until then the default mode is ask-command.')];
}

/** The host knows. With no gateway running, the host will be this machine. */
async function sandboxProblem(cli: Cli): Promise<string | undefined> {
  const endpoint = runningEndpoint(cli);
  if (!endpoint) return new Sandbox(cli.env).problem();
  return callOnce(endpoint, ({ admin }, options) => admin.getSandboxStatus({}, options)).then(
    ({ problem }) => problem,
    () => undefined,
  );
}
