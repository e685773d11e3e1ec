import { randomBytes } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { type BackgroundJob, describeError } from '@coppice/protocol';
import { oneLine } from '@coppice/thread';
import type { Masker } from '@coppice/tools';
import { CommandOutput } from '../output/command-output';
import { OutputBuffer } from '../output/output-buffer';
import type { CallScope } from '../toolbox-contract';
import { type CommandSpec, describeEnding, runCommand } from './command';
import { within } from './within';

const MAX_UNREAD_BYTES = 2 * 1024 * 1024;
/** A server opens its port some time after it starts, and nothing says when. */
const URL_INTERVAL_MS = 2000;
const URL_TIMEOUT_MS = 1000;

export type JobOwner = Pick<CallScope, 'sessionId' | 'runId' | 'rootSessionId'>;

export type JobSpec = Omit<CommandSpec, 'signal' | 'onOutput'> & {
  readonly masker: Masker;
  /** Where the user can open the job's servers. It is asked every few seconds while the job runs. */
  readonly urls?: (() => Promise<string[]>) | undefined;
  readonly outsideSandbox?: boolean | undefined;
};

const STOP_ENDINGS = {
  model: 'Stopped.',
  run: 'Stopped.',
  user: 'Stopped by the user.',
  shutdown: 'Stopped when Coppice or its workspace host shut down.',
} as const;

export type Stopper = keyof typeof STOP_ENDINGS;

/** A command that goes on after its call has returned. */
export class Job {
  /** Random, so that an id from before a restart never names another job. */
  readonly id: string = `job-${randomBytes(4).toString('hex')}`;
  readonly startedAt: Date = new Date();
  readonly ended: Promise<void>;
  readonly outsideSandbox: boolean;
  readonly cwd: string;
  /** The first who stopped it while it ran. */
  stoppedBy: Stopper | undefined;
  /** Undefined while it runs. */
  ending: string | undefined;
  /** The job tool has shown the model that it ended. */
  isEndingRead = false;
  urls: string[] = [];
  readonly #findUrls: JobSpec['urls'];
  readonly #onChange: (job: Job) => void;
  readonly #stopping = new AbortController();
  readonly #news = new EventEmitter<{ text: [string] }>();
  #unread = new OutputBuffer(MAX_UNREAD_BYTES);
  readonly #output: CommandOutput;
  /** What the last read gave of a line that hadn't ended. */
  #readOfLine = '';

  /** `onChange` is called when it ends, when its ending is read, and when its URLs change. */
  constructor(
    readonly owner: JobOwner,
    readonly command: string,
    { masker, urls, outsideSandbox = false, ...spec }: JobSpec,
    onChange: (job: Job) => void,
  ) {
    this.outsideSandbox = outsideSandbox;
    this.cwd = spec.cwd;
    this.#findUrls = urls;
    this.#onChange = onChange;
    this.#output = new CommandOutput(masker, (text) => {
      const added = this.#withoutRead(text);
      this.#unread.append(Buffer.from(added));
      this.#readOfLine = '';
      this.#news.emit('text', added);
    });
    const onOutput = (chunk: Buffer): void => {
      this.#output.write(chunk);
      // The line that hasn't ended may have grown.
      this.#news.emit('text', '');
    };
    const urlTimer = urls && setInterval(() => void this.refreshUrls(), URL_INTERVAL_MS).unref();
    this.ended = runCommand({ ...spec, signal: this.#stopping.signal, onOutput })
      .then(
        (ending) =>
          ending.kind === 'stopped' && this.stoppedBy ? STOP_ENDINGS[this.stoppedBy] : describeEnding(ending),
        (error: unknown) => `Couldn't start: ${describeError(error)}`,
      )
      .then((ending) => {
        clearInterval(urlTimer);
        this.#output.end();
        this.ending = ending;
        this.urls = [];
        onChange(this);
      });
  }

  get isRunning(): boolean {
    return this.ending === undefined;
  }

  get summary(): BackgroundJob {
    const { id, command, startedAt, urls, outsideSandbox, ending = '' } = this;
    return { id, command: oneLine(command, 80), startedAt, urls, outsideSandbox, ending };
  }

  /** Its state for the model, which then needs no other notice of its ending. */
  readState(): string {
    if (!this.isRunning && !this.isEndingRead) {
      this.isEndingRead = true;
      this.#onChange(this);
    }
    return this.ending ?? 'Running.';
  }

  takeOutput(): Buffer {
    const line = this.#output.unfinishedLine();
    if (!this.#readOfLine.startsWith(line)) {
      this.#unread.append(Buffer.from(this.#withoutRead(line)));
      this.#readOfLine = line;
    }
    const output = this.#unread.contents();
    this.#unread = new OutputBuffer(MAX_UNREAD_BYTES);
    return output;
  }

  /**
   * Waits until the unread output has `text`, in any letter case, and returns whether it came before `giveUp` settled.
   * It looks at masked text, so a wait can't test a guess at a secret.
   */
  async waitForText(text: string, giveUp: (found: Promise<void>) => Promise<unknown>): Promise<boolean> {
    const wanted = text.toLowerCase();
    let recent = '';
    let isFound = false;
    let onFound = (): void => undefined;
    const found = new Promise<void>((resolve) => (onFound = resolve));
    const look = (added: string): void => {
      recent += added.toLowerCase();
      // While text is being passed on, the line after it isn't settled.
      const line = added === '' ? this.#unreadOfLine().toLowerCase() : '';
      isFound ||= (recent + line).includes(wanted);
      recent = recent.slice(-wanted.length);
      if (isFound) onFound();
    };
    look(this.#unread.contents().toString());
    look('');
    this.#news.on('text', look);
    await giveUp(found).finally(() => this.#news.off('text', look));
    return isFound;
  }

  /** If they can't be found out, the last ones stay. */
  async refreshUrls(): Promise<void> {
    if (!this.#findUrls || !this.isRunning) return;
    const urls = await within(URL_TIMEOUT_MS, this.#findUrls()).catch(() => undefined);
    if (!urls || !this.isRunning || isDeepStrictEqual(urls, this.urls)) return;
    this.urls = urls;
    this.#onChange(this);
  }

  stop(by: Stopper): Promise<void> {
    if (this.isRunning) this.stoppedBy ??= by;
    this.#stopping.abort();
    return this.ended;
  }

  #unreadOfLine(): string {
    const line = this.#output.unfinishedLine();
    return this.#readOfLine.startsWith(line) ? '' : this.#withoutRead(line);
  }

  #withoutRead(text: string): string {
    return text.startsWith(this.#readOfLine) ? text.slice(this.#readOfLine.length) : text;
  }
}
