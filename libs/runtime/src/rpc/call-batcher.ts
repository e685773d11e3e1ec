import {
  type BatchedCall,
  type BatchedReply,
  type BatchStoreServiceDefinition,
  CALLER_HEADER,
  CoppiceError,
  ProblemCode,
  required,
} from '@coppice/protocol';
import type { Client, Metadata } from 'nice-grpc';
import { currentTraceparent, withTraceparent } from '../tracing/spans';
import { unlessAborted } from '../unless-aborted';
import { encodeAs, type Method } from './methods';

const MAX_CALLS_A_BATCH = 64;
/** A larger request would hold the others up, and gain nothing. */
const MAX_REQUEST_BYTES = 64 * 1024;

export interface BatchableCall {
  readonly method: Method;
  readonly request: unknown;
  readonly metadata: Metadata | undefined;
  /** Aborts when the caller leaves, or its deadline passes. */
  readonly signal: AbortSignal;
  readonly sendAlone: () => Promise<unknown>;
}

interface Member extends BatchableCall {
  readonly encoded: BatchedCall;
  /** Settles once the caller has its answer, or no longer wants it. */
  readonly ended: Promise<unknown>;
  readonly resolve: (response: unknown) => void;
  readonly reject: (error: unknown) => void;
}

/** Sends the calls of one turn of the event loop as one. No call waits for company: a lone one goes as itself. */
export class CallBatcher {
  private readonly waiting: Member[] = [];

  constructor(private readonly service: Client<BatchStoreServiceDefinition>) {}

  send(call: BatchableCall): Promise<unknown> {
    const { method, metadata, signal } = call;
    const request = encodeAs(method.requestType, call.request);
    if (request.length > MAX_REQUEST_BYTES) return call.sendAlone();

    const caller = metadata?.get(CALLER_HEADER);
    const encoded = { path: method.path, request, caller, traceparent: currentTraceparent() };
    let settlers!: Pick<Member, 'resolve' | 'reject'>;
    const ended = unlessAborted(new Promise((resolve, reject) => (settlers = { resolve, reject })), signal);
    if (this.waiting.push({ ...call, ...settlers, encoded, ended }) === 1) setImmediate(() => this.flush());
    return ended;
  }

  private flush(): void {
    while (this.waiting.length > 0) {
      const members = this.waiting.splice(0, MAX_CALLS_A_BATCH).filter(({ signal }) => !signal.aborted);
      const [first, second] = members;
      if (second) void this.sendTogether(members);
      else first?.resolve(withTraceparent(first.encoded.traceparent, first.sendAlone));
    }
  }

  private async sendTogether(members: readonly Member[]): Promise<void> {
    const unanswered = new Map(members.entries());
    const abandoned = new AbortController();
    void Promise.allSettled(members.map(({ ended }) => ended)).then(() => {
      if (unanswered.size > 0) abandoned.abort();
    });
    try {
      const calls = members.map(({ encoded }) => encoded);
      for await (const { replies } of this.service.callBatch({ calls }, { signal: abandoned.signal })) {
        for (const reply of replies) {
          answer(required(unanswered.get(reply.index), "a reply's call"), reply);
          unanswered.delete(reply.index);
        }
      }
      if (unanswered.size > 0) throw new CoppiceError(ProblemCode.UNAVAILABLE, 'A call went unanswered.');
    } catch (error) {
      for (const { reject } of unanswered.values()) reject(error);
    }
  }
}

function answer({ method, resolve, reject }: Member, reply: BatchedReply): void {
  const outcome = required(reply.outcome, "a reply's outcome");
  if (outcome.$case === 'problem') reject(CoppiceError.from(outcome.problem));
  else resolve(required(method.responseType, "the response's type").decode(outcome.response));
}
