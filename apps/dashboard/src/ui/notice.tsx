import { showControls } from '@coppice/markup';
import { describeError } from '@coppice/protocol';
import { X } from 'lucide-react';
import type { ReactNode } from 'react';
import { Cell, useCell } from '../state/cell';
import { IconButton } from './buttons';

const SHOWN_MS = 12_000;
const notice = new Cell<string | undefined>(undefined);
let timer: ReturnType<typeof setTimeout> | undefined;

export function notify(textOrError: unknown): void {
  notice.set(showControls(describeError(textOrError)));
  clearTimeout(timer);
  timer = setTimeout(() => notice.set(undefined), SHOWN_MS);
}

/** For work that has no better place to say that it failed. */
export function attempt(work: Promise<unknown>): void {
  work.catch(notify);
}

export function Notice(): ReactNode {
  const text = useCell(notice);
  if (!text) return null;
  return (
    <p>
      <span>{text}</span>
      <IconButton label="Dismiss" icon={X} onClick={() => notice.set(undefined)} />
    </p>
  );
}

export function Problem({ error }: { error: unknown }): ReactNode {
  if (!error) return null;
  return (
    <p className="problem" role="alert">
      {showControls(describeError(error))}
    </p>
  );
}

const MAX_LINES = 10;

/** Of a long list it shows the start, and of an empty one nothing. */
export function notifyLines(lines: readonly string[]): void {
  const more = lines.length > MAX_LINES ? [`And ${lines.length - MAX_LINES} more.`] : [];
  if (lines.length > 0) notify([...lines.slice(0, MAX_LINES), ...more].join('\n'));
}
