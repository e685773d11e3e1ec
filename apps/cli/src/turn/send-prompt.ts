import {
  type AttemptsOptions,
  expandPromptFile,
  type GatewayLink,
  newId,
  SessionHandle,
  startAttempts,
  startSession,
  uploadAttachments,
} from '@coppice/client';
import type { GatewayEndpoint } from '@coppice/client/launch';
import {
  derivedId,
  describeError,
  hasProblem,
  InputState,
  type InputStatus,
  NewSession,
  ProblemCode,
  Queue,
  required,
  type Session,
  type SettingsChange,
} from '@coppice/protocol';
import { outageNotice, outageWaitOf, parseSlashCommand } from '@coppice/thread';
import type { Cli, Report } from '../cli';
import { exitCodeOf } from '../failure';
import { linkTo } from '../gateway';
import { refusalJson } from '../json/turn';
import { asksForAttempts, type ChatFlags, modelsOf, settingsOf } from '../program/chat-flags';
import { worktreeOf } from '../program/flags';
import { readAttachment } from '../read-input';
import { commandLine } from '../render/words';
import { continueSession, placeOf, resumeSession } from '../resume';
import { styled } from '../screen/screen';
import { followAttempts } from './attempts';
import { followTurn } from './follow';

/** Sends a prompt to the session that the flags name, or to a new one, and follows its run. */
export async function sendPrompt(
  launched: Cli,
  endpoint: GatewayEndpoint,
  text: string,
  flags: ChatFlags,
): Promise<Report> {
  const { attach: paths = [], submissionId = newId() } = flags;
  const link = await linkTo(launched, endpoint);
  const saved = flags.session
    ? await continueSession(launched, link, flags.session)
    : await resumeSession(launched, link, flags, derivedId('fork', submissionId));
  const cli = { ...launched, profile: saved?.profile ?? launched.profile };
  const target = saved ?? (await newSessionOf(cli, link, flags));
  const environment = await environmentOf(cli, link, saved, flags);
  const attachments = await uploadAttachments(link, cli.profile, paths, readAttachment);
  const message = { text: await expand(cli, link, target, text), attachments };

  // Ctrl+C waits for the call that is under way, so that the user is told whether the message was stored.
  const interrupted = cli.takeInterrupts();
  const options = {
    id: submissionId,
    queue: flags.steer ? Queue.STEERING : Queue.FOLLOW_UP,
    maxSteps: flags.maxSteps,
    maxCostUsd: flags.maxCost,
    unattended: flags.unattended,
    environment,
    signal: interrupted,
  };
  const unlessRefused = (error: unknown): Report => {
    if (!interrupted.aborted && !hasProblem(error, ProblemCode.UNAVAILABLE)) throw error;
    return unknownOutcomeReport(interrupted.aborted ? interrupted.reason : error, saved?.id, submissionId);
  };
  if (asksForAttempts(flags)) {
    const {
      maxSteps = 0,
      maxCost: maxCostUsd = 0,
      unattended = false,
      attempts: count = 0,
      check = '',
      branch = '',
    } = flags;
    const request: AttemptsOptions = {
      ...{ submissionId, message, environment, maxSteps, maxCostUsd, unattended, count, check, branch },
      start:
        'id' in target
          ? { $case: 'sourceId', sourceId: target.id }
          : { $case: 'newSession', newSession: target },
      models: modelsOf(flags),
      settings: { ...settingsOf(flags), model: undefined },
    };
    return startAttempts(link, request, interrupted).then(
      (started) => followAttempts(cli, link, started, flags),
      unlessRefused,
    );
  }
  const send = (settings: SettingsChange): Promise<InputStatus> =>
    'id' in target
      ? new SessionHandle(link, target.id).send(message, { ...options, settings })
      : startSession(link, { ...target, settings }, message, options);
  let status: InputStatus;
  try {
    const settings = settingsOf(flags);
    status = await sendOrUseDemo(cli, settings, send);
    // A message's settings wait with it, perhaps behind the very questions that this mode would end.
    if (saved && settings.approvalMode && status.input?.state === InputState.WAITING) {
      await new SessionHandle(link, saved.id).configure({ approvalMode: settings.approvalMode });
      status = await send(settings);
    }
  } catch (error) {
    return unlessRefused(error);
  }
  if (flags.wait && !status.run && status.session?.activeRun && !status.outcome) {
    const when = flags.steer ? "the running turn's next tool boundary" : 'the running turn to end';
    cli.screen.note(styled('dim', `The message waits for ${when}.`));
    const outage = outageWaitOf(status.session.activeRun);
    if (outage) cli.screen.note(styled('yellow', outageNotice(outage)));
  }
  return followTurn(cli, new SessionHandle(link, required(status.session, 'session').id), status, flags);
}

async function newSessionOf({ profile }: Cli, link: GatewayLink, flags: ChatFlags): Promise<NewSession> {
  return NewSession.create({
    profile,
    ...(await placeOf(link, flags)),
    role: flags.role,
    worktree: worktreeOf(flags),
  });
}

async function expand(
  cli: Cli,
  link: GatewayLink,
  where: Session | NewSession,
  typed: string,
): Promise<string> {
  const { text, command } = await expandPromptFile(link, where, typed);
  const unknown = command ? undefined : parseSlashCommand(typed);
  if (unknown)
    cli.screen.note(
      styled('yellow', `No prompt file or skill is named /${unknown.name}, so the text is sent as it is.`),
    );
  return text;
}

async function environmentOf(
  cli: Cli,
  link: GatewayLink,
  saved: Session | undefined,
  flags: ChatFlags,
): Promise<Record<string, string>> {
  const [{ apiKey }, [model]] = [flags, modelsOf(flags)];
  if (!apiKey) return link.environment;
  const { environmentWithKey } = await import('../api-key');
  return environmentWithKey(cli, link, apiKey, (config) => model ?? saved?.selection?.model ?? config.model);
}

async function sendOrUseDemo(
  cli: Cli,
  settings: SettingsChange,
  send: (settings: SettingsChange) => Promise<InputStatus>,
): Promise<InputStatus> {
  try {
    return await send(settings);
  } catch (error) {
    // Only `npm start` asks for this: a script with a missing key must fail.
    if (cli.env['COPPICE_DEMO_FALLBACK'] !== '1' || !hasProblem(error, ProblemCode.NO_MODEL)) throw error;
    const advice = `To use a real one, run: ${commandLine(cli, 'login')}`;
    cli.screen.note(styled('yellow', `No model is set up, so the scripted demo model answers. ${advice}`));
    return send({ ...settings, model: 'demo' });
  }
}

function unknownOutcomeReport(error: unknown, sessionId: string | undefined, submissionId: string): Report {
  return {
    json: { ...refusalJson(error), sessionId: sessionId ?? null, submissionId },
    notes: [
      styled('red', describeError(error)),
      `The message may have been accepted. To send it again without doubling it, add: --submission-id ${submissionId}`,
    ],
    exitCode: exitCodeOf(error),
  };
}
