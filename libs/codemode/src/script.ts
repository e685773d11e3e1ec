// Runs a model's script in QuickJS, in a thread of its own, where all that it can do is ask for tool calls. The same
// results in the same order make it ask for the same calls, so it can be run again from the record after a crash.
import { LIMITS } from '@coppice/protocol';
import {
  type CodemodeHostCall,
  type CodemodeOutcome,
  type CodemodeResult,
  type CodemodeRun,
  CodemodeSandbox,
} from '@earendil-works/pi-codemode';
import { discover, type DiscoveryCatalog } from '@earendil-works/pi-codemode/discovery';
import { ComputingLimit } from './computing-limit';
import { QUICKJS_BASE64 } from './worker/assets';
import { WORKER_URL } from './worker/location';
import { askNextThreadForId } from './worker/thread-id';

/** A look-up runs on the caller's thread. */
const MAX_LOOKUPS = 100;
const MB = 1024 * 1024;

export type ToolCatalog = DiscoveryCatalog;

export interface ScriptSetup {
  readonly source: string;
  /** Its clock's first time, and what `Math.random` is seeded with. */
  readonly startedAt: Date;
  readonly catalog: ToolCatalog;
  /** Of processor time, for its own computing. */
  readonly limitSeconds: number;
}

export interface WantedCall {
  readonly name: string;
  /** JSON. */
  readonly arguments: string;
}

export interface FinishedCall extends WantedCall {
  readonly isOk: boolean;
  readonly text: string;
  readonly endedAt: Date;
}

export type ScriptState =
  | { readonly kind: 'waiting'; readonly calls: WantedCall[] }
  | { readonly kind: 'ended'; readonly isOk: boolean; readonly text: string };

declare const WebAssembly: { compile(bytes: Uint8Array): Promise<object> };

let quickJs: Promise<object> | undefined;

export class Script {
  readonly #setup: ScriptSetup;
  readonly #ending = new AbortController();
  readonly #run: CodemodeRun;
  /** What it has asked for, look-ups included. They are answered in this order. */
  readonly #asked: (CodemodeHostCall & WantedCall)[] = [];
  #answered = 0;
  #answeredCalls = 0;
  #calls = 0;
  #dataLength = 0;
  #isIdle = false;
  #onPause: (() => void) | undefined;
  #limit: ComputingLimit | undefined;

  constructor(setup: ScriptSetup) {
    this.#setup = setup;
    let threadId: Int32Array;
    const sandbox = new CodemodeSandbox({
      memoryLimitBytes: LIMITS.scriptMemoryBytes,
      wasm: (quickJs ??= WebAssembly.compile(Buffer.from(QUICKJS_BASE64, 'base64'))),
      workerUrl: WORKER_URL,
      // This is called just before the thread is made, with no other made in between.
      acquireWorker: () => {
        threadId = askNextThreadForId();
        return () => undefined;
      },
    });
    this.#run = sandbox.start(setup.source, {
      startedAt: setup.startedAt.getTime(),
      seed: setup.startedAt.getTime() % 2 ** 32,
      tools: setup.catalog.tools.map(({ name, description = '' }) => ({ name, description })),
      globals: [{ name: 'api', spread: true }],
      signal: this.#ending.signal,
      onStarted: () => this.#startLimit(Atomics.load(threadId, 0)),
      onCall: (call) => this.#take(call),
      onIdle: () => this.#pause(),
    });
    void this.#run.result.then(() => this.#pause());
  }

  /** Runs until it ends, or needs calls that aren't in `record`, which has all of its calls so far. */
  async advance(record: readonly FinishedCall[]): Promise<ScriptState> {
    for (;;) {
      if (!this.#isIdle) await new Promise<void>((resolve) => (this.#onPause = resolve));
      const next = this.#asked[this.#answered];
      if (this.#run.finished || !next) return this.#describe(await this.#run.result, record.length);
      if (next.target === 'global') {
        this.#answer(next, 0, this.#lookUp(next.args));
        continue;
      }
      const finished = record[this.#answeredCalls];
      if (!finished) {
        const calls = this.#asked.slice(this.#answered).filter(({ target }) => target === 'tool');
        return { kind: 'waiting', calls };
      }
      if (finished.name !== next.name || finished.arguments !== next.arguments)
        this.end('It made other calls when it was run again after a restart, so it was ended.');
      this.#answeredCalls++;
      this.#count(finished.text);
      const { isOk, text, endedAt } = finished;
      this.#answer(next, endedAt.getTime(), isOk ? { ok: true, value: text } : { ok: false, message: text });
    }
  }

  /** The script can't catch this. */
  end(reason = 'It was ended.'): void {
    this.#ending.abort(new Error(reason));
  }

  #take(call: CodemodeHostCall): void {
    const isTool = call.target === 'tool';
    const written = JSON.stringify(call.args ?? {});
    this.#asked.push({ ...call, arguments: written });
    this.#count(written);
    if (isTool && ++this.#calls > LIMITS.scriptCalls)
      this.end(`It reached the limit of ${LIMITS.scriptCalls} calls.`);
    if (this.#asked.length - this.#calls > MAX_LOOKUPS)
      this.end(`It reached the limit of ${MAX_LOOKUPS} look-ups.`);
  }

  #count({ length }: string): void {
    this.#dataLength += length;
    if (this.#dataLength > LIMITS.scriptDataBytes)
      this.end(`Its calls' arguments and results reached the limit of ${LIMITS.scriptDataBytes / MB} MB.`);
  }

  #lookUp(args: unknown): CodemodeOutcome {
    try {
      return { ok: true, value: discover(this.#setup.catalog, 'api', args as unknown[]) };
    } catch (error) {
      return { ok: false, message: (error as Error).message };
    }
  }

  #answer({ id }: CodemodeHostCall, nowMs: number, outcome: CodemodeOutcome): void {
    if (!this.#run.finished) this.#limit?.resume();
    if (this.#run.finished) return;
    this.#isIdle = false;
    this.#run.deliver(++this.#answered, nowMs, id, outcome);
  }

  #startLimit(threadId: number): void {
    const { limitSeconds } = this.#setup;
    this.#limit = new ComputingLimit(threadId, limitSeconds * 1000, () =>
      this.end(`It computed for over ${limitSeconds} s, which is the limit, and was ended.`),
    );
    this.#limit.resume();
  }

  #pause(): void {
    this.#limit?.pause();
    this.#isIdle = true;
    this.#onPause?.();
  }

  /** What it printed counts only if it has nothing else to show. */
  #describe(result: CodemodeResult, madeCalls: number): ScriptState {
    const printed = result.output.flatMap((item) => (item.type === 'text' ? item.text : [])).join('\n');
    if (!result.ok) {
      const { stack, message } = result.error;
      const made = madeCalls > 0 && `[It had made ${madeCalls} of its calls, and what those changed stays.]`;
      return {
        kind: 'ended',
        isOk: false,
        text: [printed, stack ?? message, made].filter(Boolean).join('\n'),
      };
    }
    const { value } = result;
    const returned =
      value === undefined ? printed : typeof value === 'string' ? value : JSON.stringify(value);
    const unmade = this.#calls - madeCalls;
    const warning =
      unmade > 0 && `[It ended without awaiting ${unmade} of its calls, so those weren't made.]`;
    return { kind: 'ended', isOk: true, text: [returned, warning].filter(Boolean).join('\n') };
  }
}
