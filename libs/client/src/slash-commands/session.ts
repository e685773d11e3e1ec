// The slash commands about the session itself.
import { ApprovalMode, enumName, type LeftOutFile, type Session, StopReason } from '@coppice/protocol';
import { hostName, replyText, sessionText, spendText, workLeftBehind } from '@coppice/thread';
import { type ClientWith, type CommandIo, invalid, storedHandle, storedSession } from './client';
import { approvalText } from './settings';

export const SESSION_USAGE = '/session rename [TITLE] · /session reload · /session delete';

/**
 * `ui.session` is given `rename` to ask for a title, `delete` to confirm and delete, and nothing to show the
 * session.
 */
export async function session(client: ClientWith<'session'>, argument: string): Promise<void> {
  const [, word = '', title = ''] = /^(\S*)\s*(.*)$/s.exec(argument) ?? [];
  const action = word.toLowerCase() || 'show';
  const { id } = storedSession(client.target);
  if (action === 'rename' && title)
    return client.say(`Its title is "${(await storedHandle(client).rename(title)).title}".`);
  if (title || !['show', 'rename', 'reload', 'delete'].includes(action))
    throw invalid(`Write one of: /session · ${SESSION_USAGE}`);
  if (action === 'reload') return reload(client);
  if (client.ui.session) return client.ui.session(action === 'show' ? '' : action);
  if (action === 'rename') throw invalid('Usage: /session rename TITLE');
  if (action === 'delete')
    throw invalid(`This client can't ask you to confirm. Run: coppice session delete ${id}`);
  await client.say(sessionText(storedSession(client.target)));
}

export async function cost(client: CommandIo): Promise<void> {
  await client.say(spendText(client.target.session?.usage));
}

/** What `/copy` copies: the newest reply that has text, with the parts before it that the output limit cut off. */
export async function lastReplyText(client: Pick<CommandIo, 'link' | 'target'>): Promise<string> {
  let text = '';
  for await (const { entries } of client.target.session ? storedHandle(client).tree.threadPages() : []) {
    for (const { body } of entries.toReversed()) {
      const kind = body?.kind;
      if (text && kind?.$case === 'userMessage') return text;
      if (kind?.$case !== 'assistantMessage') continue;
      if (text && kind.assistantMessage.stopReason !== StopReason.LENGTH) return text;
      const joined = replyText(kind.assistantMessage) + text;
      if (joined.trim() !== '') text = joined;
    }
  }
  if (text === '') throw invalid('There is no reply to copy yet.');
  return text;
}

export async function reload(client: CommandIo): Promise<void> {
  const before = storedSession(client.target);
  await client.say(reloadText(before, await storedHandle(client).reload()));
}

/** A reload replaces the session's own approval mode with the profile's, which may ask less. */
export function reloadText(before: Session, { approvalMode }: Session): string {
  const text = "The session has the profile's settings and the project's instructions afresh.";
  return approvalMode === before.approvalMode ? text : `${text} ${approvalText(approvalMode)}`;
}

const MOVE_USAGE = 'Usage: /move [--host NAME] DIR';

/** The host may come before the directory or after it. The directory may have spaces. */
export function parseMoveArgument(typed: string): { host: string | undefined; directory: string } {
  const option = /(?:^|\s)--host[\s=]+(\S+)/;
  const host = option.exec(typed)?.[1];
  const directory = typed.replace(option, '').trim();
  if (directory === '' || /(^|\s)--/.test(directory)) throw invalid(MOVE_USAGE);
  return { host: host?.toLowerCase(), directory };
}

export async function move(client: CommandIo, typed: string): Promise<void> {
  if (typed === '') return client.say(MOVE_USAGE);
  const { host, directory } = parseMoveArgument(typed);
  const before = storedSession(client.target);
  const cwd = (await client.resolveDirectory?.(host ?? hostName(before.host), directory)) ?? directory;
  if (!cwd.startsWith('/')) throw invalid('Name the directory by its absolute path.');
  const { session, leftOut } = await storedHandle(client).move(cwd, { host });
  await client.say(
    [...movedLines(before, session, '/land'), ...moveWarnings(before, session, leftOut)].join('\n'),
  );
}

/** Where a session works after a move. `landCommand` is how the client's user lands it. */
export function movedLines(before: Session, moved: Session, landCommand: string): string[] {
  if (moved.host === before.host)
    return [`It works in ${moved.cwd}. ${moved.worktree ? '' : workLeftBehind(before)}`.trimEnd()];
  return [
    `It works on ${hostName(moved.host)}, in ${moved.cwd}.${moved.activeRun ? ' Its turn goes on there.' : ''}`,
    `The files on ${hostName(before.host)} are as they were. To bring its changes into ${moved.project}: ${landCommand}`,
  ];
}

/** What didn't go along to another host. */
export function moveWarnings(before: Session, moved: Session, leftOut: readonly LeftOutFile[]): string[] {
  const mode = enumName(ApprovalMode, moved.approvalMode);
  return [
    ...(moved.approvalMode === before.approvalMode ? [] : [`Its approval mode there is ${mode}.`]),
    ...leftOut.map(({ path, reason }) => `${path} stayed behind: ${reason}.`),
  ];
}
