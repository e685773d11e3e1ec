import { randomUUID } from 'node:crypto';
import { type GatewayLink, statusOfRun } from '@coppice/client';
import { type NavigateResponse, required } from '@coppice/protocol';
import type { Cli, Report } from './cli';
import { followTurn } from './turn/follow';

interface Destination {
  readonly sessionId: string;
  readonly entryId: number;
  /** With one, even an empty one, a summary of the branch that is left goes along. */
  readonly focus: string | undefined;
  readonly forRewind?: boolean;
}

/** Moves the leaf, and follows the summary's run. After a `failure`, nothing has moved. */
export async function navigate(
  cli: Cli,
  link: GatewayLink,
  { sessionId, entryId, focus, forRewind }: Destination,
): Promise<{ response: NavigateResponse; failure?: Report }> {
  const summary = focus !== undefined && {
    summarize: true,
    focus,
    runId: randomUUID(),
    environment: link.environment,
  };
  const response = await link.call(({ tree }) =>
    tree.navigate({ sessionId, entryId, forRewind, ...summary }),
  );
  if (!response.run) return { response };
  const status = statusOfRun(response.run, required(response.session, 'session'));
  const report = await followTurn(cli, link, status, { wait: true, abortOnExit: true });
  return report.exitCode ? { response, failure: report } : { response };
}
