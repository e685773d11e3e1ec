// Calls of a workspace host, from both ends. A call travels as frames: see HostFrame in host_link.proto.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CoppiceError,
  DEFAULT_HOST,
  hasProblem,
  type HostFrame,
  type HostFrameReply,
  type MessagePiece,
  ProblemCode,
  required,
  type ServiceInstance,
  toProblem,
  WorkspaceServiceDefinition,
} from '@coppice/protocol';
import {
  type Connection,
  encodeAs,
  mapMethods,
  type Method,
  methodsOf,
  unlessAborted,
  within,
} from '@coppice/runtime';
import { type CallContext, type CallOptions, type Client, Metadata } from 'nice-grpc';
import type { Bus, Subscription } from './bus';
import { hostFrames, rollCall } from './subjects';

/** A ticket can start only this long after its call was prepared. Nobody calls an outcome unknown any sooner. */
export const TICKET_START_MS = 4000;
/** A host that takes longer over one frame counts as offline. */
export const FRAME_TIMEOUT_MS = 4000;
/** The longest that the host holds a frame while its call is under way. */
const FRAME_HOLD_MS = 1000;
/** A caller that has sent no frame for this long is gone. */
const EXCHANGE_IDLE_MS = 15_000;
const RETRY_PAUSE_MS = 100;
const PIECE_BYTES = 512 * 1024;
/** A piece has to cross a home's uplink within the time for one frame. */
const PERSONAL_PIECE_BYTES = 128 * 1024;
const PEOPLE_HEADER = 'coppice-people-bin';
const ADVANCE_TICKET = /^advance\/(\d+)\/[0-9a-f-]{36}$/;

export type HostClient = Client<WorkspaceServiceDefinition>;
export type FrameAnswerer = (frame: HostFrame) => Promise<HostFrameReply>;

export interface HostTarget {
  /** Unset or empty for the server's own. */
  readonly name?: string;
  /** See HostFrame. */
  readonly people?: () => string[];
  /** A call fails as HOST_OFFLINE once it has been repeated in vain for this long. */
  readonly patienceMs?: number;
}

export function hostOfflineError(name: string = DEFAULT_HOST): CoppiceError {
  const message =
    name === DEFAULT_HOST
      ? "The workspace host, which has the files and runs the commands, isn't connected. `coppice doctor` says what to start."
      : `The host ${name}, which has the files and runs the commands, isn't connected. If that machine is awake and online, run \`coppice host start\` there.`;
  return new CoppiceError(ProblemCode.HOST_OFFLINE, message, { retryable: true });
}

/** See PrepareCallsRequest.advance_ticket. */
export function advanceTicket(): string {
  return `advance/${Date.now()}/${randomUUID()}`;
}

/** By its runner's clock. Undefined for a ticket that a host has made. */
export function advanceTicketTimeMs(ticket: string): number | undefined {
  const [, time] = ADVANCE_TICKET.exec(ticket) ?? [];
  return time === undefined ? undefined : Number(time);
}

/** For the host's methods: see HostFrame.people. */
export function peopleOf({ metadata }: CallContext): string[] {
  return JSON.parse(Buffer.from(required(metadata.get(PEOPLE_HEADER), 'the people')).toString()) as string[];
}

export function connectHost(bus: Bus, { name: given, people, patienceMs = 0 }: HostTarget = {}): HostClient {
  const name = given || DEFAULT_HOST;
  const callOf =
    (method: Method) =>
    async (request: unknown, { signal }: CallOptions = {}): Promise<unknown> => {
      const encoded = encodeAs(method.requestType, request);
      let failingSinceMs: number | undefined;
      const onAnswer = (): void => (failingSinceMs = undefined);
      for (;;) {
        try {
          const call = { name, method: method.key, people: people?.() ?? [], request: encoded };
          const response = await exchange(bus, call, onAnswer, signal);
          return required(method.responseType, "the response's type").decode(response);
        } catch (error) {
          failingSinceMs ??= performance.now();
          if (!hasProblem(error, ProblemCode.HOST_OFFLINE)) throw error;
          if (performance.now() - failingSinceMs >= patienceMs) throw hostOfflineError(name);
        }
        await sleep(RETRY_PAUSE_MS, undefined, { signal }).catch(() => signal?.throwIfAborted());
      }
    };
  return mapMethods(WorkspaceServiceDefinition, callOf) as HostClient;
}

async function exchange(
  bus: Bus,
  {
    name,
    method,
    people,
    request,
  }: Pick<HostFrame, 'method' | 'people'> & { name: string; request: Uint8Array },
  onAnswer: () => void,
  signal?: AbortSignal,
): Promise<Uint8Array> {
  signal?.throwIfAborted();
  const exchangeId = randomUUID();
  const ask = (step: HostFrame['step']): Promise<HostFrameReply | undefined> =>
    bus.ask(hostFrames(name), { exchangeId, method, people, step }, FRAME_TIMEOUT_MS);
  const received: Uint8Array[] = [];
  let step: HostFrame['step'] = { $case: 'request', request: pieceOf(name, request, 0) };
  try {
    for (;;) {
      const reply = await (signal ? unlessAborted(ask(step), signal) : ask(step));
      if (!reply) throw hostOfflineError();
      const { outcome } = reply;
      if (outcome?.$case === 'problem') throw CoppiceError.from(outcome.problem);
      if (outcome) received.push(outcome.response.content);
      if (outcome?.response.isLast) return Buffer.concat(received);
      if (step.$case === 'wantedResponsePiece') onAnswer();
      step =
        step.$case === 'request' && !step.request.isLast
          ? { $case: 'request', request: pieceOf(name, request, step.request.index + 1) }
          : { $case: 'wantedResponsePiece', wantedResponsePiece: received.length };
    }
  } catch (error) {
    if (signal?.aborted) void ask({ $case: 'cancel', cancel: true });
    throw error;
  }
}

function pieceOf(hostName: string, message: Uint8Array, index: number): MessagePiece {
  const size = hostName === DEFAULT_HOST ? PIECE_BYTES : PERSONAL_PIECE_BYTES;
  const end = (index + 1) * size;
  return { index, isLast: end >= message.length, content: message.subarray(index * size, end) };
}

interface Exchange {
  readonly pieces: Uint8Array[];
  readonly cancel: AbortController;
  readonly idleTimer: NodeJS.Timeout;
  response?: Promise<Uint8Array>;
}

type UnaryCall = (request: unknown, options: CallOptions) => Promise<unknown>;

/** The host's end: it puts requests together, and has `host` answer them. */
export function answerFrames(host: Connection, name: string): FrameAnswerer {
  const client: object = host.client(WorkspaceServiceDefinition);
  const methods = new Map(methodsOf(WorkspaceServiceDefinition).map((method) => [method.key, method]));
  const exchanges = new Map<string, Exchange>();

  function forget(id: string): void {
    clearTimeout(exchanges.get(id)?.idleTimer);
    exchanges.delete(id);
  }

  function close(id: string): void {
    exchanges.get(id)?.cancel.abort();
    forget(id);
  }

  async function call(
    { method: key, people }: HostFrame,
    { pieces, cancel: { signal } }: Exchange,
  ): Promise<Uint8Array> {
    const { requestType, responseType } = required(methods.get(key), `the method ${key}`);
    const send = Reflect.get(client, key) as UnaryCall;
    const request = requestType?.decode(Buffer.concat(pieces.splice(0)));
    const metadata = Metadata({ [PEOPLE_HEADER]: Buffer.from(JSON.stringify(people)) });
    return encodeAs(responseType, await send(request, { signal, metadata }));
  }

  async function answer(frame: HostFrame): Promise<MessagePiece | undefined> {
    const { exchangeId, step } = frame;
    if (step?.$case === 'cancel') return void close(exchangeId);
    if (step?.$case === 'request' && step.request.index === 0 && !exchanges.has(exchangeId)) {
      const idleTimer = setTimeout(() => close(exchangeId), EXCHANGE_IDLE_MS).unref();
      exchanges.set(exchangeId, { pieces: [], cancel: new AbortController(), idleTimer });
    }
    const open = exchanges.get(exchangeId);
    // The host has restarted since the first frame, so the caller has to begin again.
    if (!open) throw hostOfflineError();
    open.idleTimer.refresh();
    if (step?.$case === 'request' && !open.response) {
      open.pieces[step.request.index] = step.request.content;
      if (!step.request.isLast) return undefined;
      open.response = call(frame, open);
    }
    const response = await within(FRAME_HOLD_MS, required(open.response, 'the request'));
    const piece =
      response &&
      pieceOf(name, response, step?.$case === 'wantedResponsePiece' ? step.wantedResponsePiece : 0);
    if (piece?.isLast) forget(exchangeId);
    return piece;
  }

  return (frame) =>
    answer(frame).then(
      (response) => ({ outcome: response && { $case: 'response', response } }),
      (error: unknown) => {
        close(frame.exchangeId);
        return { outcome: { $case: 'problem', problem: toProblem(error) } };
      },
    );
}

/** Puts a host on the bus, where it takes calls. The server's own is a service, so it also answers the roll call. */
export async function joinHost(bus: Bus, name: string, answer: FrameAnswerer): Promise<Subscription> {
  const processOf = async (): Promise<ServiceInstance> =>
    required((await connectHost(bus).getHostStatus({})).process, 'the process');
  // Not shared: a frozen gateway that still has a dead link would swallow its share of the frames.
  const subscriptions = await Promise.all([
    bus.respondToAll(hostFrames(name), answer),
    ...(name === DEFAULT_HOST ? [bus.respondToAll(rollCall, processOf)] : []),
  ]);
  return { close: async () => void (await Promise.all(subscriptions.map((each) => each.close()))) };
}
