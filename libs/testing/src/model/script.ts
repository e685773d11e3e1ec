import { EventEmitter, once } from 'node:events';
import type { ServerResponse } from 'node:http';
import {
  type FakeFailure,
  type FakeReply,
  type FakeToolCall,
  type Scripted,
  sendOpening,
  sendReply,
  toReply,
} from './fake-reply';
import type { FakeRequest } from './fake-request';

/** A test may script the next reply just after the step that causes its request. */
const SCRIPT_GRACE_MS = 2000;

type Step = (request: FakeRequest, response: ServerResponse) => Promise<void>;
export type Responder = (request: FakeRequest) => Scripted | Promise<Scripted>;

export interface HeldReply {
  /** The request has come, and the opening has been sent. The client may not have read it yet. */
  readonly reached: Promise<FakeRequest>;
  /** The response is over: finished, or hung up on. */
  readonly closed: Promise<void>;
  release(rest?: Scripted): void;
}

/** Each call scripts the answer to one request, in order. */
export class Script {
  readonly #steps: Step[] = [];
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #defaultStep: Step | undefined;

  replyWith(reply: Scripted): void {
    this.#add((_, response) => sendReply(response, toReply(reply)));
  }

  callTools(toolCalls: readonly FakeToolCall[], rest: FakeReply = {}): void {
    this.replyWith({ ...rest, toolCalls });
  }

  failWith(failure: FakeFailure): void {
    this.replyWith({ failure });
  }

  dropAfter(text: string): void {
    this.replyWith({ text, end: 'drop' });
  }

  /** Sends the opening and goes quiet until it is released. With no opening, not even the headers are sent. */
  holdAfter(opening?: Scripted): HeldReply {
    const hold = new EventEmitter();
    const next = <Value>(name: string): Promise<Value> => once(hold, name).then(([value]) => value as Value);
    const released = next<Scripted>('release');
    this.#add(async (request, response) => {
      response.once('close', () => hold.emit('close'));
      if (opening !== undefined) await sendOpening(response, toReply(opening));
      hold.emit('reach', request);
      await sendReply(response, toReply(await released));
    });
    return {
      reached: next('reach'),
      closed: next('close'),
      release: (rest = {}) => void hold.emit('release', rest),
    };
  }

  /** Answers every request that finds no scripted reply waiting. */
  respondBy(responder: Responder): void {
    this.#defaultStep = async (request, response) => sendReply(response, toReply(await responder(request)));
    this.#changes.emit('change');
  }

  protected clearScript(): void {
    this.#steps.length = 0;
    this.#defaultStep = undefined;
  }

  /** Returns false if nothing is scripted for the request. */
  protected async play(request: FakeRequest, response: ServerResponse): Promise<boolean> {
    let grace: AbortSignal | undefined;
    // A client that has gone must not use up a reply.
    while (!response.destroyed) {
      const step = this.#steps.shift() ?? this.#defaultStep;
      if (step) return step(request, response).then(() => true);
      grace ??= AbortSignal.timeout(SCRIPT_GRACE_MS);
      if (grace.aborted) return false;
      await once(this.#changes, 'change', { signal: grace }).catch(() => undefined);
    }
    return true;
  }

  #add(step: Step): void {
    this.#steps.push(step);
    this.#changes.emit('change');
  }
}
