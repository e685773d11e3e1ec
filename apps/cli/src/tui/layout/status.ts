import type { SessionView } from '@coppice/client';
import { activityOf, oneLine, outageText, outageWaitOf } from '@coppice/thread';
import { type Line, styled } from '../../screen/screen';
import type { TuiServices } from '../context';
import { keyName } from '../keys/bindings';
import type { SessionPane } from './session-pane';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 120;

/** What is going on, for how long, and the key that ends it. It redraws itself only while something is. */
export class StatusLine {
  readonly #services: TuiServices;
  readonly #pane: SessionPane;
  readonly #interruptHint: string;
  #isFrameDue = false;

  constructor(services: TuiServices, pane: SessionPane, interruptHint = 'to stop') {
    this.#services = services;
    this.#pane = pane;
    this.#interruptHint = interruptHint;
  }

  rows(width: number, shellStartedAt?: Date): string[] {
    const lines = this.#lines(shellStartedAt);
    return lines.length === 0 ? [] : ['', ...lines.flatMap((line) => this.#services.theme.wrap(line, width))];
  }

  #lines(shellStartedAt: Date | undefined): Line[] {
    const { connection, keys } = this.#services;
    const { view } = this.#pane.current;
    const run = view?.session.activeRun;
    const escape = keyName(keys, 'app.interrupt');
    if (connection.trouble) return [styled('yellow', connection.trouble)];
    if (shellStartedAt) return [this.#spinning('Running', `${since(shellStartedAt)} · ${escape} to stop`)];
    if (view?.session.deleted) return [styled('yellow', 'This session was deleted. /new begins another.')];
    if (!view || !run) return this.#pane.outbox.sending.length > 0 ? [this.#spinning('Working')] : [];
    if (view.holdup && !run.holdup) return [styled('yellow', view.holdup.message)];
    if (run.question) return [];
    if (run.stopRequested) return [this.#spinning('Stopping')];
    // No spinner here or in an outage, which would redraw the screen for hours.
    if (run.holdup)
      return [
        styled('yellow', run.holdup.message),
        [activityOf(run), styled('dim', ` · ${escape} ${this.#interruptHint}`)],
      ];
    const outage = outageWaitOf(run);
    if (outage) {
      const hint = run.retry
        ? `/continue tries now · ${escape} cancels the wait`
        : `${escape} ${this.#interruptHint}`;
      return [
        styled('yellow', oneLine(outage.cause?.message ?? '', 300)),
        [outageText(outage), styled('dim', ` · ${hint}`)],
      ];
    }
    if (!run.retry)
      return [
        this.#spinning(
          activityIn(view) ?? activityOf(run),
          `${since(run.startedAt)} · ${run.unattended ? 'unattended · ' : ''}${escape} ${this.#interruptHint}`,
        ),
      ];

    const { attempt, maxAttempts, retryAt, cause } = run.retry;
    const seconds = Math.max(Math.ceil((Number(retryAt) - Date.now()) / 1000), 0);
    return [
      styled('yellow', oneLine(cause?.message ?? 'The model failed.', 300)),
      this.#spinning(`Retry ${attempt} of ${maxAttempts} in ${seconds} s`, `${escape} cancels the wait`),
    ];
  }

  #spinning(activity: string, detail = ''): Line {
    if (!this.#isFrameDue) {
      this.#isFrameDue = true;
      setTimeout(() => {
        this.#isFrameDue = false;
        this.#services.screen.requestRender();
      }, FRAME_MS);
    }
    const frame = SPINNER.charAt(Math.floor(performance.now() / FRAME_MS) % SPINNER.length);
    return [styled('cyan', frame), ` ${activity}`, styled('dim', detail && ` · ${detail}`)];
  }
}

function activityIn({ draft }: SessionView): string | undefined {
  return draft?.reasoning && !draft.text ? 'Thinking' : undefined;
}

function since(start = new Date()): string {
  const seconds = Math.max(Math.floor((Date.now() - start.getTime()) / 1000), 0);
  return seconds < 60 ? `${seconds} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}
