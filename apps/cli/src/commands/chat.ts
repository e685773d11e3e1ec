import { randomUUID } from 'node:crypto';
import { expandCommand, type GatewayLink, sessionDirectory, uploadAttachment } from '@coppice/client';
import {
  type Attachment,
  derivedId,
  describeError,
  hasProblem,
  type InputStatus,
  NewSession,
  ProblemCode,
  Queue,
  required,
  type Session,
  SubmitInputRequest,
} from '@coppice/protocol';
import { parseSlashCommand } from '@coppice/thread';
import type { Cli, Report } from '../cli';
import { exitCodeOf, UsageError } from '../failure';
import { findSession, openGateway } from '../gateway';
import { refusalJson } from '../json/turn';
import { type ChatFlags, settingsOf } from '../program/chat-flags';
import { checkAttachments, readAttachment, readText } from '../read-input';
import { commandLine } from '../render/command-line';
import { resumeSession } from '../resume';
import { styled } from '../screen/screen';
import { followTurn } from '../turn/follow';

export async function run(launched: Cli, words: string[], flags: ChatFlags): Promise<Report> {
  const { attach: paths = [], submissionId = randomUUID() } = flags;
  await checkAttachments(paths);
  const text = await readText(words);
  if (text.trim() === '' && paths.length === 0) {
    throw new UsageError('The prompt is empty, so nothing was sent. Give one, or - to read it from stdin.');
  }
  const link = await openGateway(launched);
  const saved = flags.session
    ? await findSession(launched, link, flags.session)
    : await resumeSession(launched, link, flags, derivedId('fork', submissionId));
  const cli = { ...launched, profile: saved?.profile ?? launched.profile };
  const target = await targetOf(cli, saved, flags);
  const environment = await environmentOf(cli, link, saved, flags);
  const attachments: Attachment[] = [];
  for (const path of paths)
    attachments.push(await uploadAttachment(link, cli.profile, await readAttachment(path)));
  const request = SubmitInputRequest.create({
    ...target,
    submissionId,
    message: {
      text: await expand(cli, link, saved ?? required(target.newSession, 'the session'), text),
      attachments,
    },
    queue: flags.steer ? Queue.STEERING : Queue.FOLLOW_UP,
    maxSteps: flags.maxSteps,
    maxCostUsd: flags.maxCost,
    environment,
  });

  // A try that is under way is seen through, so that Ctrl+C can tell what became of the message.
  const interrupted = cli.takeInterrupts();
  let status: InputStatus;
  try {
    status = await submitOrUseDemo(cli, link, request, interrupted);
  } catch (error) {
    if (!interrupted.aborted && !hasProblem(error, ProblemCode.UNAVAILABLE)) throw error;
    return unknownFate(interrupted.aborted ? interrupted.reason : error, request);
  }
  if (flags.wait && !status.run && status.session?.activeRun && !status.outcome) {
    const when = flags.steer ? "the running turn's next tool boundary" : 'the running turn to end';
    cli.screen.note(styled('dim', `The message waits for ${when}.`));
  }
  return followTurn(cli, link, status, flags);
}

async function targetOf(
  cli: Cli,
  saved: Session | undefined,
  flags: ChatFlags,
): Promise<Partial<SubmitInputRequest>> {
  const settings = settingsOf(flags);
  if (saved) return { sessionId: saved.id, settings };
  const cwd = await sessionDirectory(flags.cwd ?? '.');
  return { newSession: NewSession.create({ profile: cli.profile, cwd, role: flags.role, settings }) };
}

async function expand(
  cli: Cli,
  link: GatewayLink,
  where: Session | NewSession,
  typed: string,
): Promise<string> {
  const { text, command } = await expandCommand(link, where, typed);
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
  { apiKey, model }: ChatFlags,
): Promise<Record<string, string>> {
  if (!apiKey) return link.environment;
  const { environmentWithKey } = await import('../api-key');
  return environmentWithKey(cli, link, apiKey, (config) => model ?? saved?.selection?.model ?? config.model);
}

async function submitOrUseDemo(
  cli: Cli,
  link: GatewayLink,
  request: SubmitInputRequest,
  signal: AbortSignal,
): Promise<InputStatus> {
  const submit = async (): Promise<InputStatus> => {
    const response = await link.call(({ inputs }) => inputs.submitInput(request), signal);
    return required(response.status, 'status');
  };
  try {
    return await submit();
  } catch (error) {
    // Only `npm start` asks for this: a script with a missing key must fail.
    if (cli.env['COPPICE_DEMO_FALLBACK'] !== '1' || !hasProblem(error, ProblemCode.NO_MODEL)) throw error;
    const advice = `To use a real one, run: ${commandLine(cli.profile, 'login')}`;
    cli.screen.note(styled('yellow', `No model is set up, so the scripted demo model answers. ${advice}`));
    required(request.newSession?.settings ?? request.settings, 'settings').model = 'demo';
    return submit();
  }
}

function unknownFate(error: unknown, { sessionId, submissionId }: SubmitInputRequest): Report {
  return {
    json: { ...refusalJson(error), sessionId: sessionId || null, submissionId },
    notes: [
      styled('red', describeError(error)),
      `The message may have been accepted. To send it again without doubling it, add: --submission-id ${submissionId}`,
    ],
    exitCode: exitCodeOf(error),
  };
}
