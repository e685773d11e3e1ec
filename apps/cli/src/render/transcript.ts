import { draftKey } from '@coppice/client';
import {
  type AgentProgress,
  Channel,
  type Delta,
  type Entry,
  type Holdup,
  type Run,
  type ToolCall,
} from '@coppice/protocol';
import {
  activityOf,
  agentProgressText,
  type CallPresentation,
  type EntryPresentation,
  hasEnded,
  newHostWaitNotice,
  newOutageWait,
  newRetryWait,
  newWarnings,
  oneLine,
  outageNotice,
  presentCall,
  presentEntry,
  type PromptPresentation,
  type ReplyPresentation,
  type ResultPresentation,
  type SessionCreator,
  summaryText,
} from '@coppice/thread';
import { type Line, type Screen, styled } from '../screen/screen';
import { answeredLine } from './questions';
import { callLine, outputLines, resultLines, scriptEndText } from './tools';
import { duration, size } from './words';

export interface TranscriptOptions {
  /** Where the model's text goes; undefined to leave it out. */
  readonly replies: ReplyStream | undefined;
  /** Where all else goes. */
  readonly write: (line: Line) => void;
}

/** Shows entries, deltas and the changes of a run to a person, in the order that they come. */
export class Transcript {
  /** What the run is doing, for a status line. */
  activity = 'Working';
  readonly #replies: ReplyStream | undefined;
  readonly #write: (line: Line) => void;
  /** The last reply's calls. Each is shown when it begins, so that its result comes right below it. */
  readonly #calls = new Map<string, CallPresentation | 'shown'>();
  #run: Run | undefined;
  #lastEntry: Entry | undefined;
  /** It was shown with its question, and needn't be again. */
  #askedDiff = '';
  /** The call of the script whose own calls are coming. They are shown in a margin under it. */
  #scriptId: string | undefined;

  constructor({ replies, write }: TranscriptOptions) {
    this.#replies = replies;
    this.#write = (line) => write(this.#scriptId ? [styled('dim', '│ '), line].flat() : line);
  }

  static onStdout(screen: Screen): Transcript {
    const write = (line: Line): void => {
      screen.endLine();
      screen.print(line);
    };
    return new Transcript({ replies: new ReplyStream(screen), write });
  }

  delta(delta: Delta): void {
    if (delta.channel === Channel.TEXT) this.#replies?.add(delta);
    if (delta.channel === Channel.REASONING) this.activity = 'Thinking';
    if (delta.channel === Channel.TOOL_OUTPUT) {
      const lastLine = outputLines(delta.text).at(-1);
      if (lastLine) this.activity = `Running: ${oneLine(lastLine, 100)}`;
    }
  }

  holdup({ problem }: Holdup): void {
    // `run` has told of it, with the host's name.
    if (this.#run?.holdup && this.#run.holdup.code === problem?.code) return;
    this.activity = 'Held up';
    this.#write(styled('yellow', problem?.message ?? 'The run is held up.'));
  }

  /** A line for each call that an agent makes. */
  agentProgress(progress: AgentProgress): void {
    if (progress.toolName === '') return;
    this.#write(
      styled('dim', `  ${oneLine(progress.title, 40)}: ${oneLine(agentProgressText(progress), 100)}`),
    );
  }

  entry(entry: Entry, session?: SessionCreator): void {
    this.draw(presentEntry(entry, this.#lastEntry, session));
    this.#lastEntry = entry;
  }

  draw(shown: EntryPresentation): void {
    this.activity = 'Working';
    switch (shown.type) {
      case 'prompt':
        return userLines(shown).forEach((line) => this.#write(line));
      case 'reply':
        return this.#reply(shown);
      case 'result':
        return this.#result(shown);
      case 'answer':
        this.#showCall(shown.callId);
        return this.#write(answeredLine(shown));
      case 'summary':
        this.#write(styled('yellow', shown.title));
        return this.#write(styled('dim', summaryText(shown)));
      case 'plan':
        return this.#write(styled('yellow', shown.title));
      case 'stop':
        return this.#write(styled('yellow', shown.text));
      case 'note':
        return this.#write(styled('dim', shown.author ? `${shown.preview} ${shown.remark}` : shown.preview));
      case 'settings':
      case 'move':
        return this.#write(styled('dim', shown.text));
      case 'notice':
        this.#showCall(shown.callId ?? '');
        return this.#write(styled('dim', shown.callId ? `  ${shown.text}` : shown.text));
      case 'hidden':
        return;
    }
  }

  run(run: Run): void {
    const before = this.#run?.id === run.id ? this.#run : undefined;
    this.#run = run;
    for (const warning of newWarnings(run, before)) this.#write(styled('yellow', warning));
    if (run.question?.kind?.$case === 'approval') this.#askedDiff = run.question.kind.approval.diff;
    const retry = newRetryWait(run, before);
    if (retry || hasEnded(run)) this.#replies?.giveUp();
    const hostWait = newHostWaitNotice(run, before);
    if (hostWait) this.#write(styled('yellow', hostWait));
    const outage = newOutageWait(run, before);
    if (outage) this.#write(styled('yellow', outageNotice(outage)));
    else if (retry) {
      const { attempt, maxAttempts, delayMs, cause } = retry;
      const next = `Retry ${attempt} of ${maxAttempts} in ${duration(delayMs)}`;
      this.#write(styled('yellow', `${next}: ${cause?.message ?? 'the model failed.'}`));
    }
    this.activity = activityOf(run);
    for (const { callId } of run.agents) this.#showCall(callId);
    this.#showCall(run.runningCallId || (run.question?.callId ?? ''));
  }

  /** Lets a result be named whose call was made before the showing began. */
  expectCall(call: ToolCall): void {
    this.#calls.set(call.id, presentCall(call));
  }

  #reply({ text, calls, ending, scriptId }: ReplyPresentation): void {
    if (scriptId) this.#showCall(scriptId);
    this.#scriptId = scriptId;
    if (!scriptId) {
      this.#replies?.commit(text, { isCut: ending?.cause === 'limit' });
      if (ending) this.#write(styled('yellow', ending.text));
      this.#calls.clear();
    }
    for (const call of calls) this.expectCall(call);
  }

  #result(result: ResultPresentation): void {
    const endsScript = result.callId === this.#scriptId;
    this.#scriptId = result.scriptId;
    if (endsScript) this.#write([styled('dim', '└ '), styled('bold', scriptEndText(result))]);
    else this.#showCall(result.callId, result.call);
    const wasShown = result.diff !== '' && result.diff === this.#askedDiff;
    this.#askedDiff = '';
    // After its first line, an edit's output has the changed lines once more.
    const shown = wasShown ? { ...result, diff: '', output: result.output.split('\n', 1).join() } : result;
    for (const line of resultLines(shown)) this.#write(line);
  }

  #showCall(callId: string, ifUnknown?: CallPresentation): void {
    const call = this.#calls.get(callId) ?? ifUnknown;
    if (call === undefined || call === 'shown') return;
    this.#calls.set(callId, 'shown');
    this.#write(callLine(call));
  }
}

function userLines({ text, attachments, author }: PromptPresentation): Line[] {
  const textLines = text === '' ? [] : [styled('bold', `> ${text.trimEnd().replaceAll('\n', '\n> ')}`)];
  return [
    ...(author ? [styled('cyan', `${author}:`)] : []),
    ...textLines,
    ...attachments.map(({ name, blob }) =>
      styled('dim', `> attached ${name} (${size(blob?.sizeBytes ?? 0)})`),
    ),
  ];
}

/** Writes replies to stdout as they are drafted. Deltas may be lost, so the committed text decides what is shown. */
export class ReplyStream {
  readonly #screen: Screen;
  #draft: string | undefined;
  #shown = '';

  constructor(screen: Screen) {
    this.#screen = screen;
  }

  add(delta: Delta): void {
    const draft = draftKey(delta);
    if (draft !== this.#draft) this.giveUp();
    this.#draft = draft;
    this.#show(delta.text);
  }

  /** A reply that `isCut` leaves its line open, because the next one goes on from there. */
  commit(text: string, { isCut = false } = {}): void {
    if (!text.startsWith(this.#shown)) this.giveUp();
    this.#show(text.slice(this.#shown.length));
    if (!isCut) this.#screen.endLine();
    this.#forgetDraft();
  }

  /** What was shown of the draft will never be committed. */
  giveUp(): void {
    const wasShown = this.#shown !== '';
    this.#forgetDraft();
    if (!wasShown) return;
    this.#screen.endLine();
    this.#screen.note(styled('yellow', 'The unfinished reply above was given up.'));
  }

  #show(text: string): void {
    this.#shown += text;
    // A piece may end between the two halves of a CRLF.
    this.#screen.stream(text.replaceAll('\r', ''));
  }

  #forgetDraft(): void {
    this.#draft = undefined;
    this.#shown = '';
  }
}
