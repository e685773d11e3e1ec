import { type Input, Queue } from '@coppice/protocol';
import { followUpsThatGoFirst, shownPerson } from '@coppice/thread';
import { styled } from '../../screen/screen';
import { type Draft, draftPreview } from '../composer/draft';
import type { TuiServices } from '../context';
import type { CommandQueue } from '../input/command-queue';
import { keyName } from '../keys/bindings';
import type { SessionPane } from './session-pane';

/** A message is usually acknowledged before anyone could read this. */
const SLOW_SEND_MS = 500;
const TALL_SCREEN_ROWS = 30;

/** What waits, by group, with the keys that take it back. */
export function queueRows(
  services: TuiServices,
  pane: SessionPane,
  commandQueue: CommandQueue | undefined,
  width: number,
): string[] {
  const { theme, keys, connection, screen } = services;
  const { queue = [], session } = pane.current.view ?? {};
  const first = session ? followUpsThatGoFirst(queue, session) : [];
  const draftOf = ({ message, author }: Input): Draft | [] => {
    const name = shownPerson(author, session);
    return message ? { ...message, text: name ? `${name}: ${message.text}` : message.text } : [];
  };
  const stored = (wanted: Queue): Draft[] =>
    queue.filter((input) => input.queue === wanted && !first.includes(input)).flatMap(draftOf);
  const waiting = commandQueue?.waiting ?? [];
  const sending = pane.outbox.sending.filter(
    ({ id, sinceMs }) =>
      (connection.trouble !== '' || performance.now() - sinceMs > SLOW_SEND_MS) &&
      !queue.some((input) => input.id === id),
  );
  const groups: [string, Draft[]][] = [
    ['Next', first.flatMap(draftOf)],
    ['Steering', stored(Queue.STEERING)],
    ['After yield', stored(Queue.FOLLOW_UP)],
    ['When idle', waiting.map(({ draft }) => draft)],
    ['Sending', sending.map(({ draft }) => draft)],
  ];
  const most = screen.terminal.rows < TALL_SCREEN_ROWS ? 2 : 4;
  const rows = groups.flatMap(([name, drafts]) => {
    if (drafts.length === 0) return [];
    const shown = drafts
      .slice(-most)
      .map((draft) => theme.line(styled('dim', `  ${draftPreview(draft, width)}`)));
    return [theme.cyan(`${name}·${drafts.length}`), ...shown];
  });
  if (rows.length === 0 || !commandQueue || queue.length + waiting.length === 0) return rows;

  const isHeld = (session?.queuesHeld && queue.length > 0) || waiting.some((task) => task.isHeld);
  const takeBack = `${keyName(keys, 'app.takeBack')} edits the newest · ${keyName(keys, 'app.takeBackAll')} all`;
  const hints = [
    ...(isHeld ? [styled('yellow', 'Held until /continue or your next message.')] : []),
    styled('dim', takeBack),
  ];
  return [...rows, ...hints.flatMap((hint) => theme.wrap(hint, width))];
}
