import {
  ACTIVE_THREAD,
  builtInCommand,
  type CommandClient,
  commandTargetOf,
  type CommandUi,
  findAttempts,
  lastReplyText,
  type ListedCommand,
  listPromptFiles,
  listSlashCommands,
  onlyReads,
  parseForkArgument,
  parseWorktreeArgument,
  runSlashCommand,
  type SessionHandle,
  turnNamed,
  usageOf,
} from '@coppice/client/browser';
import { showControls } from '@coppice/markup';
import { ExportFormat, type Session } from '@coppice/protocol';
import { hostName, parseSlashCommand, projectOfSession, sessionText } from '@coppice/thread';
import type { ReactNode } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { AttemptsDialog } from '../attempts/attempt-fields';
import { beginReview } from '../changes/review';
import { downloadExport } from '../gateway/files';
import { changeNow, handleOf, link, outage } from '../gateway/link';
import { useRead } from '../gateway/requests';
import { forkAndOpen } from '../session/actions';
import { ContextDialog } from '../session/context-dialog';
import { deleteSession, renameSession } from '../session/session-menu';
import { DeliveryDialog, ToolsDialog } from '../session/settings-dialogs';
import { NewSessionDialog } from '../sessions/new-session-dialog';
import { openDialog } from '../ui/dialog';
import { notify } from '../ui/notice';
import { openDiscard } from '../worktree/discard-dialog';
import { openLanding } from '../worktree/land-dialog';
import { addToDraft, changeDraft, clearDraft, draftOf } from './draft';
import { inOrder, sendMessage, takeBackAll } from './outbox';
import { ModelDialog } from './settings';

/** The dashboard's dialogs and pages for the commands in the shared table. */
function commandUi(session: Session): CommandUi {
  const { id } = session;
  return {
    help: () => addToDraft(id, { text: '/', attachments: [] }),
    new: (typed) => {
      const { worktree, rest: role } = parseWorktreeArgument(typed);
      const initial = {
        initialRole: role.toLowerCase() || undefined,
        initialHost: hostName(session.host),
        initialCwd: projectOfSession(session),
      };
      openDialog(<NewSessionDialog {...initial} worktree={worktree} />);
    },
    session: (action) => {
      if (action === 'rename') renameSession(session);
      else if (action === 'delete') deleteSession(session);
      else notify(sessionText(session));
    },
    export: (name) => downloadExport(id, /\.jsonl$/i.test(name) ? ExportFormat.JSONL : ExportFormat.HTML),
    copy: async () => {
      if (!isSecureContext) throw new Error('A browser lets a page copy only over HTTPS, or from localhost.');
      const target = commandTargetOf(handleOf(id), session);
      await navigator.clipboard.writeText(await lastReplyText({ link, target }));
      notify('Copied the last reply.');
    },
    tasks: () => navigate('/tasks'),
    tree: () => navigate(`/sessions/${id}/tree`),
    diff: async (typed) => {
      const turn = await turnNamed({ link, target: commandTargetOf(handleOf(id), session) }, typed);
      navigate(`/sessions/${id}/changes${turn ? `?turn=${turn}` : ''}`);
    },
    review: (focus) => {
      beginReview(id, { focus });
      navigate(`/sessions/${id}/changes`);
    },
    land: () => openLanding(session),
    discard: () => openDiscard(session),
    attempts: async (startedId) => {
      const attemptId = startedId || (await findAttempts(link, session))[0]?.id;
      if (attemptId) navigate(`/sessions/${attemptId}/attempts`);
      else openDialog(<AttemptsDialog session={session} />);
    },
    fork: (typed) => forkAndOpen(id, { worktree: parseForkArgument(typed) }),
    clone: () => forkAndOpen(id, { scope: ACTIVE_THREAD }),
    model: (words) => openDialog(<ModelDialog session={session} words={words} />),
    tools: () => openDialog(<ToolsDialog sessionId={id} />),
    context: () => openDialog(<ContextDialog session={session} />),
    delivery: () => openDialog(<DeliveryDialog session={session} />),
  };
}

/** Runs the draft if it is a built-in command, and otherwise sends it. */
export function submitDraft(session: Session): void {
  const { id } = session;
  const draft = draftOf(id).get();
  const slash = parseSlashCommand(draft.text);
  const command = slash && builtInCommand(commandUi(session), slash.name);
  if (!slash || !command) {
    clearDraft(id);
    return sendMessage(session, draft);
  }

  // The attachments stay for the next prompt, which may be the command's own.
  changeDraft(id, () => ({ text: '' }));
  const isReading = onlyReads(command, slash.typed);
  const run = (): Promise<void> =>
    changeNow(id, (handle) => runCommand(handle, slash)).catch((error: unknown) => {
      if (!outage.get() && !isReading) takeBackAll(id);
      addToDraft(id, { text: draft.text, attachments: [] });
      notify(error);
    });
  // In an outage it fails at once, and doesn't wait unseen behind the outbox.
  if (outage.get() || (isReading && session.activeRun)) void run();
  else inOrder(id, run);
}

async function runCommand(
  handle: SessionHandle,
  { name, typed }: { name: string; typed: string },
): Promise<void> {
  const { id: sessionId, link } = handle;
  // The page may not show yet what an earlier command changed.
  const session = await handle.read();
  const client: CommandClient = {
    link,
    target: commandTargetOf(handle, session),
    say: notify,
    send(text) {
      const { attachments } = draftOf(sessionId).get();
      changeDraft(sessionId, () => ({ attachments: [] }));
      sendMessage(session, { text, attachments }, { isVerbatim: true });
    },
    // The page shows every run of its session.
    follow: () => undefined,
    ui: commandUi(session),
  };
  await runSlashCommand(client, name, typed);
}

/** The commands whose names begin as the text does, with the user's own prompt files and skills first. */
export function useMatchingCommands(session: Session, text: string): ListedCommand[] {
  const typed = /^\/([^\s/]*)$/.exec(text)?.[1]?.toLowerCase();
  const { data = [], isPending } = useRead(
    ['commands', session.id, session.host, session.cwd],
    (signal) => listPromptFiles(link, session).all(signal),
    { enabled: typed !== undefined },
  );
  // Nothing is listed until all is known, so that Tab doesn't depend on how fast the gateway answers.
  if (typed === undefined || isPending) return [];
  const ui = commandUi(session);
  const rank = ({ name }: ListedCommand): number => (builtInCommand(ui, name) ? 1 : 0);
  return listSlashCommands(ui, data)
    .filter(({ name }) => name.startsWith(typed))
    .sort((a, b) => rank(a) - rank(b));
}

export const completionOf = ({ name }: ListedCommand): string => `/${name} `;

export function CommandList(props: {
  commands: ListedCommand[];
  onChoose: (text: string) => void;
}): ReactNode {
  if (props.commands.length === 0) return null;
  return (
    <ul className="commands" aria-label="Commands">
      {props.commands.map((command) => (
        <li key={command.name}>
          <button type="button" className="quiet" onClick={() => props.onChoose(completionOf(command))}>
            <code>{showControls(usageOf(command))}</code>
            <span className="clipped">{showControls(command.summary)}</span>
          </button>
        </li>
      ))}
    </ul>
  );
}
