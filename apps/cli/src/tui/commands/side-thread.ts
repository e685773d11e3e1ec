import { randomUUID } from 'node:crypto';
import { Queue, required } from '@coppice/protocol';
import type { Component } from '@earendil-works/pi-tui';
import { styled } from '../../screen/screen';
import { isBlank } from '../composer/draft';
import type { Surroundings, TuiContext } from '../context';
import { keyName } from '../keys/bindings';
import { queueRows } from '../layout/queue-rows';
import { SessionPane } from '../layout/session-pane';
import { StatusLine } from '../layout/status-line';
import { CurrentSession } from '../session/current-session';

/** Opens a hidden fork where the composer was, and deletes it when the user goes back. */
export async function openSideThread(tui: TuiContext, around: Surroundings, question: string): Promise<void> {
  const { link, current } = tui;
  const forkId = randomUUID();
  const { id: sessionId } = await current.stored();
  const scope = { $case: 'atEntryId', atEntryId: 0 } as const;
  const { session } = await link.call(({ tree }) =>
    tree.forkSession({ sessionId, forkId, scope, side: true }),
  );
  const side = new CurrentSession(link, current.upcoming);
  const pane = new SessionPane(around, side, { lastHiddenId: required(session, 'session').leafId });
  pane.onSubmit = (draft) => isBlank(draft) || pane.send(draft, Queue.STEERING);
  try {
    await side.open(forkId);
    pane.onSubmit({ text: question, attachments: [] });
    await tui.dialog<undefined>((close) => sideDialog(around, pane, () => close(undefined)));
  } finally {
    pane.outbox.stop({ returnInputs: true });
    await pane.outbox.settled;
    tui.composer.putBack({ text: pane.composer.take().text, attachments: [] });
    side.close();
    await link.call(({ sessions }) => sessions.deleteSession({ sessionId: forkId }));
  }
}

function sideDialog(around: Surroundings, pane: SessionPane, close: () => void): Component {
  const { theme, keys, leaving } = around;
  const status = new StatusLine(around, pane, 'to go back');
  const heading = [
    styled('cyan', 'Side thread'),
    styled('dim', ` · it changes nothing, and isn't kept · ${keyName(keys, 'tui.select.cancel')} goes back`),
  ];
  leaving.addEventListener('abort', close);
  return {
    invalidate: () => undefined,
    handleInput: (data) => (keys.matches(data, 'tui.select.cancel') ? close() : pane.handleInput(data)),
    render: (width) => {
      const look = pane.lookAt(width - 2);
      const rows = [
        ...theme.wrap(heading, look.width),
        ...pane.conversation.rows(look),
        ...pane.questions.rows(look),
        ...status.rows(look.width),
        ...queueRows(around, pane, undefined, look.width),
      ];
      return [...rows.map((row) => `${theme.cyan('┃')} ${row}`), ...pane.composer.render(width)];
    },
  };
}
