import {
  ACTIVE_THREAD,
  type CommandUi,
  hostAt,
  lastReplyText,
  listPromptFiles,
  parseForkArgument,
  SessionHandle,
  storedSession,
  turnNamed,
  type UiCommandName,
} from '@coppice/client';
import type { Command } from '@coppice/protocol';
import { hasEnded } from '@coppice/thread';
import { printable, styled } from '../../screen/screen';
import { review } from '../changes/review';
import { discard, land } from '../changes/worktree';
import { resolvedPath, unquotedPath } from '../composer/paths';
import type { TuiContext, TuiServices } from '../context';
import type { CommandQueue } from '../input/command-queue';
import type { SessionPane } from '../layout/session-pane';
import { beginSession, manageSession, openFork, resume, switchProfile } from '../saved/commands';
import { changedRun } from '../session/current-session';
import { pickApproval, pickDelivery, pickEffort, pickTools } from '../settings/session-settings';
import { copyToClipboard } from '../terminal/clipboard';
import { branch, openTree, rewindTo } from '../tree/commands';
import { drawHelp } from './help';
import { openSideThread } from './side-thread';

type TuiCommands = CommandUi & Required<Pick<CommandUi, UiCommandName>>;

/** Some are loaded when they are used: the config's schema would slow every launch. */
const loadModels = (): Promise<typeof import('../settings/models')> => import('../settings/models');

/** The terminal's pickers and pages for the commands in the shared table. */
export function commandUi(
  tui: TuiContext,
  services: TuiServices,
  pane: SessionPane,
  commandQueue: CommandQueue,
): TuiCommands {
  return {
    help: () => pane.conversation.notice(drawHelp(tui)),
    side: (question) => openSideThread(tui, services, question),
    continue: () => continueWork(tui, pane, commandQueue),
    attach: (typed) =>
      tui.composer.attach(resolvedPath(tui.current.localCwd ?? '.', unquotedPath(typed).replace(/^@/, ''))),
    earlier: () => showEarlier(tui),
    copy: () => copyLastReply(tui, services),
    diff: async (turn) =>
      (await import('../changes/changes-page')).showChanges(
        tui,
        storedSession(tui.current),
        await turnNamed(tui.commandClient, turn),
      ),
    review: (focus) => review(tui, storedSession(tui.current), focus),
    land: async () => void (await land(tui, storedSession(tui.current))),
    discard: () => discard(tui),
    attempts: async (id) => (await import('../changes/attempts')).showAttempts(tui, id),
    new: (typed) => beginSession(tui, typed),
    resume: (id) => resume(tui, id),
    sessions: () => resume(tui, ''),
    session: (action) => manageSession(tui, action),
    profile: (name) => switchProfile(tui, name),
    export: async (path) => (await import('../saved/export-command')).exportSession(tui, path),
    tree: () => openTree(tui),
    rewind: (entry) => rewindTo(tui, entry),
    branch: () => branch(tui),
    fork: (typed) => openFork(tui, storedSession(tui.current).id, { worktree: parseForkArgument(typed) }),
    clone: () => openFork(tui, storedSession(tui.current).id, { scope: ACTIVE_THREAD }),
    model: async (words) => (await loadModels()).pickModel(tui, words),
    effort: () => pickEffort(tui),
    provider: async (name) => (await import('../settings/providers')).switchProvider(tui, name),
    tools: () => pickTools(tui),
    approval: () => pickApproval(tui),
    delivery: () => pickDelivery(tui),
    settings: async () => (await import('../settings/settings-page')).openSettings(tui),
    quit: () => tui.quit(),
  };
}

/** Commands that wait in this terminal are released too. If nothing else waits, that is all. */
function continueWork(
  { link, current }: TuiContext,
  { outbox }: SessionPane,
  commandQueue: CommandQueue,
): void {
  const onlyCommandsWait = commandQueue.waiting.length > 0 && !current.session?.pendingInputs;
  commandQueue.setHeld(false);
  if (onlyCommandsWait) return commandQueue.advance();
  outbox.request(async () => (await new SessionHandle(link, storedSession(current).id).continue()).session);
}

/** Control characters are copied as they are shown, since the text may be pasted into a terminal. */
async function copyLastReply({ cli, commandClient }: TuiContext, { screen }: TuiServices): Promise<void> {
  const text = printable(await lastReplyText(commandClient));
  const write = (sequence: string): void => screen.terminal.write(sequence);
  await commandClient.say(await copyToClipboard(text, 'the last reply', cli.env, write));
}

async function showEarlier({ current: { live }, notice }: TuiContext): Promise<void> {
  if (live?.hasEarlier) await live.loadEarlier();
  else notice(styled('dim', 'The whole thread is shown.'));
}

/** Lists the directory's prompt files and skills now, and again after each turn, which may have added some. */
export function watchPromptFiles({ link, current }: TuiContext, onListed: (files: Command[]) => void): void {
  const location = (): string =>
    `${current.profile} ${hostAt(link, current)} ${current.project} ${current.id}`;
  let listedFor: string | undefined;

  async function refresh(): Promise<void> {
    const asked = (listedFor = location());
    // A failure is shown when one of them is run.
    const found = await listPromptFiles(link, current)
      .all()
      .catch(() => []);
    if (asked === listedFor) onListed(found);
  }

  current.subscribe((change) => {
    const run = changedRun(change);
    if (location() !== listedFor || (run && hasEnded(run))) void refresh();
  });
  void refresh();
}
