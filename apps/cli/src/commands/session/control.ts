import type { SessionHandle } from '@coppice/client';
import {
  AbortRunResponse,
  type BackgroundJob,
  CoppiceError,
  ProblemCode,
  RunState,
  type Session,
} from '@coppice/protocol';
import { namesOfJobs } from '@coppice/thread';
import type { Cli, Report } from '../../cli';
import { openSession } from '../../gateway';
import { inputJson } from '../../json/messages';
import { runJson } from '../../json/runs';
import { jobJson } from '../../json/sessions';
import type { FollowFlags } from '../../program/flags';
import { commandLine, plural } from '../../render/words';
import { returnedLines } from '../../returned-inputs';
import { canPrompt, promptYesNo } from '../../screen/prompt';
import { followTurn } from '../../turn/follow';

interface AbortFlags {
  readonly run?: string;
  readonly returnInputs?: boolean;
  readonly jobs?: boolean;
}

export async function abort(cli: Cli, [id]: string[], flags: AbortFlags): Promise<Report> {
  const { handle, session } = await openSession(cli, id);
  const response = await abortOrClear(handle, session, flags);
  const returned = response.returnedInputs;
  const aborted = response.run?.state === RunState.INTERRUPTED && response.run.id === session.activeRun?.id;
  const pendingInputs = response.session?.pendingInputs ?? 0;
  const { left, ended } = await endOtherJobs(cli, handle, session, flags);
  const idle = left.length + ended.length > 0 ? 'No run is under way.' : 'Nothing is running.';
  const notes = [aborted ? 'Stopped.' : response.run ? 'The run had already ended.' : idle];
  if (aborted && !flags.jobs)
    notes.push(...(response.run?.warnings.slice(session.activeRun?.warnings.length) ?? []));
  if (ended.length > 0) notes.push(`Ended in the background: ${namesOfJobs(ended)}.`);
  if (left.length > 0) {
    const command = commandLine(cli, 'session', 'abort', session.id, '--jobs');
    notes.push(`Still running in the background: ${namesOfJobs(left)}. To end that too: ${command}`);
  }
  if (pendingInputs > 0 && response.session?.queuesHeld) {
    const release = commandLine(cli, 'session', 'continue', session.id);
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
      endedJobs: ended.map(jobJson),
    },
    lines: returnedLines(returned),
    notes: cli.format === 'text' ? notes : [],
  };
}

/** A stop leaves the jobs of earlier runs. With no run to stop, they may be what the user means. */
async function endOtherJobs(
  cli: Cli,
  handle: SessionHandle,
  { activeRun }: Session,
  flags: AbortFlags,
): Promise<{ left: BackgroundJob[]; ended: BackgroundJob[] }> {
  if (!flags.jobs) {
    if (activeRun || flags.run || cli.format !== 'text') return { left: [], ended: [] };
    const left = await handle.jobs();
    const question = `Still running in the background: ${namesOfJobs(left)}. End that?`;
    if (left.length === 0 || !canPrompt() || !(await promptYesNo(question))) return { left, ended: [] };
  }
  return { left: [], ended: await handle.stopJobs() };
}

async function abortOrClear(
  handle: SessionHandle,
  session: Session,
  flags: AbortFlags,
): Promise<AbortRunResponse> {
  const { run: runId = session.activeRun?.id, returnInputs } = flags;
  if (runId) return handle.abort(runId, { returnInputs });
  return AbortRunResponse.create(returnInputs ? { returnedInputs: await handle.queue.clear() } : { session });
}

export async function continueSession(
  cli: Cli,
  [id]: string[],
  flags: FollowFlags & { retry?: boolean },
): Promise<Report> {
  const { handle } = await openSession(cli, id);
  return followTurn(cli, handle, await handle.continue({ retry: flags.retry }), flags);
}

export async function cancelRetry(cli: Cli, [id]: string[], flags: { run?: string }): Promise<Report> {
  const { handle, session } = await openSession(cli, id);
  const runId = flags.run ?? session.activeRun?.id;
  if (!runId)
    throw new CoppiceError(ProblemCode.CONFLICT, `Session ${session.id} is idle: no retry is waiting.`);

  return {
    json: { sessionId: session.id, run: runJson(await handle.cancelRetry(runId)) },
    lines: ['The retry was given up.'],
  };
}

export async function compact(cli: Cli, [id, ...words]: string[], flags: FollowFlags): Promise<Report> {
  const { handle } = await openSession(cli, id);
  return followTurn(cli, handle, await handle.compact({ focus: words.join(' ') }), flags);
}
