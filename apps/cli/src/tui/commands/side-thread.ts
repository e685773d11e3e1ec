import { addAbortListener } from 'node:events';
import { ACTIVE_THREAD, SessionHandle } from '@coppice/client';
import { Queue } from '@coppice/protocol';
import type { Component } from '@earendil-works/pi-tui';
import { styled } from '../../screen/screen';
import { createCompletion } from '../composer/completion';
import { type Draft, isBlank } from '../composer/draft';
import type { TuiContext, TuiServices } from '../context';
import { keyName } from '../keys/bindings';
import { queueRows } from '../layout/queue-rows';
import { SessionPane } from '../layout/session-pane';
import { StatusLine } from '../layout/status';
import { CurrentSession } from '../session/current-session';

/** Opens a hidden fork where the composer was, and deletes it when the user goes back. */
export async function openSideThread(
  tui: TuiContext,
  services: TuiServices,
  question: string,
): Promise<void> {
  const { link, current } = tui;
  const { tree } = await current.ensureStored();
  const { session } = await tree.fork({ scope: ACTIVE_THREAD, side: true, temporary: true });
  const side = new CurrentSession(link, current.upcoming);
  const pane = new SessionPane(services, side, { lastHiddenId: session.leafId });
  pane.onSubmit = (draft) => submit(services, pane, draft, Queue.STEERING);
  pane.composer.completeWith(
    createCompletion(
      () => [],
      () => side.localCwd,
    ),
  );
  let onLeaving: Disposable | undefined;
  try {
    await side.open(session.id);
    if (question) pane.onSubmit({ text: question, attachments: tui.composer.takeAttachments() });
    await tui.dialog<undefined>((close) => {
      const closeSide = (): void => close(undefined);
      onLeaving = addAbortListener(services.leaving, closeSide);
      return sideDialog(services, pane, closeSide);
    });
  } finally {
    onLeaving?.[Symbol.dispose]();
    pane.outbox.stop({ returnInputs: true });
    await pane.outbox.settled;
    tui.composer.putBack(pane.composer.take());
    side.close();
    await new SessionHandle(link, session.id).delete();
  }
}

/** Commands act on the main session, so one stays in the composer, which is taken along on the way back. */
function submit({ keys }: TuiServices, pane: SessionPane, draft: Draft, queue: Queue): void {
  if (isBlank(draft)) return;
  if (!draft.isCommand) return pane.send(draft, queue);
  pane.composer.putBack(draft);
  const back = keyName(keys, 'tui.select.cancel');
  pane.notice(styled('yellow', `Commands don't run here: ${back} takes it back to the session.`));
}

function sideDialog(services: TuiServices, pane: SessionPane, close: () => void): Component {
  const { theme, keys } = services;
  const status = new StatusLine(services, pane, 'to go back');
  const heading = [
    styled('cyan', 'Side thread'),
    styled('dim', ` · only looks, and isn't kept · ${keyName(keys, 'tui.select.cancel')} goes back`),
  ];
  const handleInput = (data: string): void => {
    const { composer } = pane;
    if (keys.matches(data, 'tui.select.cancel'))
      return composer.isCompleting ? composer.closeCompletion() : close();
    if (keys.matches(data, 'app.exit') && composer.isEmpty) return close();
    if (keys.matches(data, 'app.followUp')) return submit(services, pane, composer.take(), Queue.FOLLOW_UP);
    pane.handleInput(data);
  };
  return {
    invalidate: () => undefined,
    handleInput,
    render: (width) => {
      const context = pane.renderContext(width - 2);
      // Each part begins with a blank row. The heading comes last, where a long answer can't push it out of sight.
      const rows = [
        ...pane.conversation.rows(context),
        ...pane.questions.rows(context),
        ...status.rows(context.width),
        '',
        ...theme.wrap(heading, context.width),
      ];
      return [
        ...rows.slice(1).map((row) => `${theme.cyan('┃')} ${row}`),
        ...pane.composer.render(width),
        ...queueRows(services, pane, undefined, width),
      ];
    },
  };
}
