import type { InputProgress } from '@coppice/client';
import { type Entry, type Event, type InputStatus, Outcome, type ToolCall } from '@coppice/protocol';
import { oneLine, presentEntry, repliesToContinue } from '@coppice/thread';
import type { Cli } from '../cli';
import { agentProgressJson, deltaJson, eventJson, holdupJson } from '../json/events';
import { ReplyStream, Transcript } from '../render/transcript';
import { duration } from '../render/words';
import { styled } from '../screen/screen';

const STATUS_INTERVAL_MS = 250;

/** Shows one input's run, and nothing of the other runs of its session. */
export class TurnView {
  readonly #cli: Cli;
  readonly #replies: ReplyStream | undefined;
  readonly #transcript: Transcript;
  readonly #ticker: NodeJS.Timeout;
  /** The run's answer began before the following did, so it is printed whole at the end and not streamed. */
  readonly #joinedMidAnswer: boolean;
  #status: InputStatus;
  #shownReplyId = 0;

  constructor(cli: Cli, start: InputStatus, approvedCall?: ToolCall) {
    const { screen, format } = cli;
    this.#cli = cli;
    this.#status = start;
    this.#replies = format === 'text' ? new ReplyStream(screen) : undefined;
    this.#joinedMidAnswer = start.run !== undefined && repliesToContinue(start.run).length > 0;
    const replies = this.#joinedMidAnswer ? undefined : this.#replies;
    this.#transcript = new Transcript({ replies, write: (line) => screen.note(line) });
    if (approvedCall) this.#transcript.expectCall(approvedCall);
    if (start.run) this.#transcript.run(start.run);
    // The first use of `performance` would cost 5 ms, just as the reply begins.
    const startedAtSeconds = process.uptime();
    this.#ticker = setInterval(
      () => this.#showStatus((process.uptime() - startedAtSeconds) * 1000),
      STATUS_INTERVAL_MS,
    );
  }

  show({ item, status }: InputProgress): void {
    this.#status = status;
    const { screen, format } = this.#cli;
    if (item.$case === 'delta' && this.#isOwnRun(item.delta.runId)) {
      if (format === 'stream-json') screen.printJson(deltaJson(item.delta));
      this.#transcript.delta(item.delta);
    }
    // Another run's holdup counts too: this input waits behind it.
    if (item.$case === 'holdup') {
      if (format === 'stream-json') screen.printJson(holdupJson(item.holdup));
      this.#transcript.holdup(item.holdup);
    }
    if (item.$case === 'agentProgress' && this.#isOwnRun(status.session?.activeRun?.id ?? '')) {
      if (format === 'stream-json') screen.printJson(agentProgressJson(item.agentProgress));
      this.#transcript.agentProgress(item.agentProgress);
    }
    if (item.$case === 'event' && this.#isOwn(item.event)) {
      const { change } = item.event;
      if (format === 'stream-json') screen.printJson(eventJson(item.event));
      if (change?.$case === 'run') this.#transcript.run(change.run);
      if (change?.$case === 'entry') this.#showEntry(change.entry);
    }
  }

  /** Also prints an answer that was given before the following began. */
  close({ run, outcome, answer }: InputStatus): void {
    clearInterval(this.#ticker);
    if (outcome === Outcome.COMPLETED && run?.replyEntryId !== this.#shownReplyId)
      this.#replies?.commit(answer);
    this.#cli.screen.endLine();
  }

  #isOwnRun(runId: string): boolean {
    return runId !== '' && runId === this.#status.input?.runId;
  }

  #isOwn({ change }: Event): boolean {
    if (change?.$case === 'input') return change.input.id === this.#status.input?.id;
    if (change?.$case === 'run') return this.#isOwnRun(change.run.id);
    return change?.$case === 'entry' && this.#isOwnRun(change.entry.runId);
  }

  #showEntry(entry: Entry): void {
    const shown = presentEntry(entry, undefined, this.#status.session);
    const { screen } = this.#cli;
    if (shown.type === 'reply' && !this.#joinedMidAnswer) this.#shownReplyId = entry.id;
    // The caller chose the settings, and the report tells of a stop or a failure.
    if (shown.type === 'settings' || shown.type === 'stop' || entry.id === this.#status.input?.entryId)
      return;
    if (shown.type === 'reply' && shown.ending?.cause !== 'limit')
      this.#transcript.draw({ ...shown, ending: undefined });
    else if (shown.type === 'summary' && shown.isCompaction) screen.note(styled('yellow', shown.title));
    else if (shown.type === 'prompt')
      screen.note(
        styled(
          'dim',
          `Another message${shown.author && `, from ${shown.author},`} joined the run: ${oneLine(shown.text, 100)}`,
        ),
      );
    else this.#transcript.draw(shown);
  }

  #showStatus(elapsedMs: number): void {
    if (this.#status.outcome !== Outcome.UNSPECIFIED) return;
    const activity = this.#status.input?.runId ? this.#transcript.activity : 'Waiting in the queue';
    const elapsed = elapsedMs < 1000 ? '' : ` (${duration(elapsedMs - (elapsedMs % 1000))})`;
    this.#cli.screen.status(activity + elapsed);
  }
}
