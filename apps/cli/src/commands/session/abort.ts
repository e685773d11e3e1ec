import { randomUUID } from 'node:crypto';
import type { GatewayLink } from '@coppice/client';
import { AbortRunResponse, RunState, type Session } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { openSession } from '../../gateway';
import { inputJson } from '../../json/messages';
import { commandLine } from '../../render/command-line';
import { plural } from '../../render/words';
import { returnedLines, withMessages } from '../../returned-inputs';

interface AbortFlags {
  readonly run?: string;
  readonly returnInputs?: boolean;
}

export async function run(cli: Cli, [id]: string[], flags: AbortFlags): Promise<Report> {
  const { link, session } = await openSession(cli, id);
  const response = await abort(link, session, flags);
  const returned = await withMessages(link, response.returnedInputs);
  const aborted = response.run?.state === RunState.INTERRUPTED && response.run.id === session.activeRun?.id;
  const pendingInputs = response.session?.pendingInputs ?? 0;
  const notes = [aborted ? 'Stopped.' : response.run ? 'The run had already ended.' : 'Nothing is running.'];
  if (pendingInputs > 0 && response.session?.queuesHeld) {
    const release = commandLine(cli.profile, 'session', 'continue', session.id);
    notes.push(
      `${plural(pendingInputs, 'waiting message is', 'waiting messages are')} held. To go on: ${release}`,
    );
  }
  return {
    json: {
      sessionId: session.id,
      runId: response.run?.id ?? null,
      aborted,
      pendingInputs,
      returnedInputs: returned.map(inputJson),
    },
    lines: returnedLines(returned),
    notes: cli.format === 'text' ? notes : [],
  };
}

async function abort(link: GatewayLink, session: Session, flags: AbortFlags): Promise<AbortRunResponse> {
  const { run: runId = session.activeRun?.id, returnInputs } = flags;
  const request = { sessionId: session.id, requestId: randomUUID() };
  if (runId) return link.call(({ runs }) => runs.abortRun({ ...request, runId, returnInputs }));
  if (!returnInputs) return AbortRunResponse.create({ session });
  const cleared = await link.call(({ inputs }) => inputs.clearQueue(request));
  return AbortRunResponse.create({ returnedInputs: cleared.inputs });
}
