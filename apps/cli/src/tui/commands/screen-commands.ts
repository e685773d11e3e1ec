import { randomUUID } from 'node:crypto';
import type { SlashCommand, Surroundings, TuiContext } from '../context';
import type { Backlog } from '../input/backlog';
import type { SessionPane } from '../layout/session-pane';
import { storedSession } from '../saved/stored-session';
import { drawHelp } from './help';
import { openSideThread } from './side-thread';

/** The commands that need more of the screen than a `TuiContext` gives. */
export function screenCommands(
  around: Surroundings,
  pane: SessionPane,
  backlog: () => Backlog,
): SlashCommand[] {
  return [
    {
      name: 'help',
      summary: 'list the commands and the keys',
      atOnce: true,
      run: (tui) => pane.conversation.notice(drawHelp(tui)),
    },
    {
      name: 'side',
      argument: '[QUESTION]',
      summary: 'ask in a thread that leaves no trace',
      atOnce: true,
      run: (tui, question) => openSideThread(tui, around, question),
    },
    {
      name: 'continue',
      summary: 'release what is held, or go on after a stop or a failure',
      atOnce: true,
      run: (tui) => goOn(tui, pane, backlog()),
    },
  ];
}

function goOn(tui: TuiContext, { outbox }: SessionPane, backlog: Backlog): void {
  const { link, current } = tui;
  const onlyCommandsWait = backlog.waiting.length > 0 && !current.session?.pendingInputs;
  backlog.setHeld(false);
  if (onlyCommandsWait) return backlog.advance();
  outbox.request(async () => {
    const { id: sessionId } = storedSession(tui);
    const request = { sessionId, runId: randomUUID(), environment: link.environment };
    return (await link.call(({ runs }) => runs.continueSession(request))).session;
  });
}
