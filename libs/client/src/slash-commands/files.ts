// The slash commands about a session's files.
import {
  CoppiceError,
  type NewSession,
  ProblemCode,
  required,
  type Session,
  type Worktree,
  type WorktreeOptions,
} from '@coppice/protocol';
import {
  changeSizeText,
  discardedText,
  filePatch,
  fileText,
  findingsMessage,
  landingText,
  leftOutLines,
  NO_CHANGES,
  noWorktreeError,
  projectOfSession,
  resolvingText,
  sizeOfFiles,
  summaryCells,
} from '@coppice/thread';
import { shortId } from '@coppice/thread/words';
import { reviewChanges } from '../review';
import { findAttempts } from '../session-group';
import { type AttemptsOptions, startAttempts } from '../session-worktree';
import { type ClientWith, type CommandIo, invalid, storedHandle, storedSession } from './client';

const MAX_SAID_FILES = 100;
const MAX_SAID_PATCH_CHARACTERS = 40_000;
const DEFAULT_ATTEMPTS = 2;

const ATTEMPTS_USAGE = '/attempts [N] [--model NAME]... [--check "COMMAND"] PROMPT';
export const NO_ATTEMPTS = `This session has no attempts. Start some with ${ATTEMPTS_USAGE}`;

/** What follows `/new` or `/fork`: `--worktree`, or `--branch NAME`, which implies it, and the other words. */
export function parseWorktreeArgument(typed: string): { worktree?: WorktreeOptions; rest: string } {
  const words = typed.split(/\s+/).filter(Boolean);
  const rest: string[] = [];
  let worktree: WorktreeOptions | undefined;
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (word === '--worktree') worktree ??= { branch: '' };
    else if (word === '--branch' && words[0]) worktree = { branch: words.shift() ?? '' };
    else if (word.startsWith('-')) throw invalid(`${word} isn't --worktree or --branch NAME.`);
    else rest.push(word);
  }
  return { worktree, rest: rest.join(' ') };
}

/** The worktree that `/fork` asks for, if any. */
export function parseForkArgument(typed: string): WorktreeOptions | undefined {
  const { worktree, rest } = parseWorktreeArgument(typed);
  if (rest) throw invalid('Usage: /fork [--worktree] [--branch NAME]');
  return worktree;
}

/** The options come before the prompt, which is then taken as it is written. */
export function parseAttemptsArgument(typed: string): Omit<AttemptsOptions, 'start'> {
  const [counted = '', count] = /^(\d+)(?:\s+|$)/.exec(typed) ?? [];
  const options = { models: [] as string[], check: '', branch: '' };
  let text = typed.slice(counted.length);
  while (text.startsWith('--')) {
    const [written, name, ...values] =
      /^--(model|check|branch)[\s=]+(?:"([^"]*)"|'([^']*)'|([^\s"']\S*))(?:\s+|$)/.exec(text) ?? [];
    if (!written) throw invalid(`Usage: ${ATTEMPTS_USAGE}`);
    if (name === 'model') options.models.push(values.join(''));
    else options[name as 'check' | 'branch'] = values.join('');
    text = text.slice(written.length);
  }
  if (text === '' || Number(count) === 0) throw invalid(`Usage: ${ATTEMPTS_USAGE}`);
  return {
    ...options,
    count: count ? Number(count) : Math.max(options.models.length, DEFAULT_ATTEMPTS),
    message: { text, attachments: [] },
  };
}

/** The turn that `last` or an entry's number stands for. Nothing stands for the whole session, which is 0. */
export async function turnNamed(client: Pick<CommandIo, 'link' | 'target'>, typed: string): Promise<number> {
  if (!/^(last|\d*)$/i.test(typed)) throw invalid('Usage: /diff [last|ENTRY]');
  return /^last$/i.test(typed) ? storedHandle(client).changes.lastTurn() : Number(typed);
}

export function requireWorktree({ worktree }: Session): Worktree {
  if (!worktree) throw noWorktreeError();
  return worktree;
}

export async function diff(client: ClientWith<'diff'>, typed: string): Promise<void> {
  await (client.ui.diff ? client.ui.diff(typed) : sayDiff(client, typed));
}

export async function review(client: ClientWith<'review'>, focus: string): Promise<void> {
  await (client.ui.review ? client.ui.review(focus) : sayReview(client, focus));
}

async function sayDiff(client: CommandIo, typed: string): Promise<void> {
  const list = storedHandle(client).changes.files({ turnEntryId: await turnNamed(client, typed) });
  const { items: files, nextCursor } = await list.take(MAX_SAID_FILES);
  if (files.length === 0) return client.say(NO_CHANGES);
  const names = files.map((file) => `- ${fileText(file)}`);
  const patch = files.map(filePatch).join('');
  const isWhole = nextCursor === '' && patch.length <= MAX_SAID_PATCH_CHARACTERS;
  await client.say(
    [`${changeSizeText(sizeOfFiles(files))}${nextCursor && ', and more'}`, ...names].join('\n'),
  );
  if (isWhole) await client.say(patch, 'diff');
  else await client.say(`For the diffs, run: coppice session diff ${storedSession(client.target).id}`);
}

/** The findings become a note, so that the next prompt can say which of them to fix. */
async function sayReview(client: CommandIo, focus: string): Promise<void> {
  const handle = storedHandle(client);
  const findings = await reviewChanges(client.link, handle.id, { focus, signal: client.signal });
  await client.say(findings, 'markdown');
  await handle.addNote({ source: 'review', text: findingsMessage(findings) });
  await client.say('The agent reads these findings with your next prompt. Tell it which to fix.');
}

export async function land(client: CommandIo, typed: string): Promise<void> {
  const action = typed.toLowerCase().replace(/^--/, '');
  if (!['', 'apply', 'undo', 'resolve'].includes(action)) throw invalid('Usage: /land [apply|undo|resolve]');
  const { source } = requireWorktree(storedSession(client.target));
  const { worktree } = storedHandle(client);
  if (action === 'resolve') {
    const { conflicts, status } = await worktree.resolveConflicts();
    await client.say(resolvingText(conflicts));
    return status && client.follow(status);
  }
  const terms = { isApplied: action !== '', undo: action === 'undo', source };
  const landing = await (terms.isApplied ? worktree.land(terms) : worktree.previewLanding());
  const hasConflicts = landing.conflicts.length > 0;
  const isOffered = !terms.isApplied && !hasConflicts && landing.files.length > 0;
  const lines = [
    ...(isOffered ? landing.files.slice(0, MAX_SAID_FILES).map((file) => `- ${fileText(file)}`) : []),
    landingText(landing, terms),
    ...leftOutLines(landing.leftOut),
    ...(isOffered ? ['/land apply does it.'] : []),
    ...(hasConflicts && !terms.undo ? ['/land resolve has the agent resolve that in its worktree.'] : []),
  ];
  await client.say(lines.join('\n'));
}

export async function discard(client: CommandIo, typed: string): Promise<void> {
  if (!/^((--)?force)?$/i.test(typed)) throw invalid('Usage: /discard [force]');
  const session = await storedHandle(client).worktree.discard({ force: typed !== '' });
  await client.say(discardedText(requireWorktree(session)));
}

/** `ui.attempts` is given the id of an attempt that was just started, or nothing to show this session's. */
export async function attempts(client: ClientWith<'attempts'>, typed: string): Promise<void> {
  const { link, target, ui } = client;
  if (typed === '') {
    const found = await findAttempts(link, storedSession(target));
    if (found.length === 0) throw new CoppiceError(ProblemCode.NOT_FOUND, NO_ATTEMPTS);
    return client.say(attemptsText(found));
  }
  const options = parseAttemptsArgument(typed);
  const start: AttemptsOptions['start'] = target.session
    ? { $case: 'sourceId', sourceId: target.session.id }
    : { $case: 'newSession', newSession: required<NewSession>(target.upcoming, 'the new session') };
  const started = await startAttempts(link, { ...client.limits, ...options, start });
  const sessions = started.map(({ session }) => required(session, 'the session'));
  if (ui.attempts) return ui.attempts(required(sessions[0], 'an attempt').id);
  const where = projectOfSession(required(sessions[0], 'an attempt'));
  await client.say(
    `They work in worktrees of ${where}. /attempts shows how they stand.\n${attemptsText(sessions)}`,
  );
}

function attemptsText(sessions: readonly Session[]): string {
  const lines = sessions.map((session) => {
    const { outcome, model, check, cost, time, branch } = summaryCells(session, new Date());
    const cells = [outcome, model, check && `check ${check}`, changeSizeText(session.changeSize), cost, time];
    return `- ${shortId(session.id)}: ${[...cells, branch].filter(Boolean).join(' · ')}`;
  });
  return [...lines, 'To land one, run: coppice session land ID'].join('\n');
}
