import { randomUUID } from 'node:crypto';
import { EventEmitter, on } from 'node:events';
import {
  allHostLinks,
  connectHost,
  FRAME_TIMEOUT_MS,
  type FrameAnswerer,
  hostLinks,
  hostOfflineError,
  joinHost,
} from '@coppice/bus';
import {
  ApprovalMode,
  type Caller,
  CoppiceError,
  DEFAULT_HOST,
  type Host,
  type HostFrameReply,
  HostLinkServiceDefinition,
  type LinkHostRequest,
  type LinkHostResponse,
  ProblemCode,
  toProblem,
  VERSION,
} from '@coppice/protocol';
import { bearerToken, bind, type Binding, currentTraceparent, sameSecret } from '@coppice/runtime';
import type { CallContext } from 'nice-grpc';
import { isProfileName } from '@coppice/profile';
import { personalHost, releaseProblem } from '@coppice/thread';
import type { OpenCall } from './api/bind-public';
import type { Call, Gateway } from './gateway';
import { checkEnum, checkHostName, checkKey, invalid } from './validation';

/** How long a standby waits for the owner to link again, as after a gateway's restart. A takeover ends the owner's commands. */
const STANDBY_WAIT_MS = 3000;
const MAX_PEOPLE = 1000;

/** Joins the stream of a workspace host to the bus, where the other services call it. */
export function hostLinkBinding(
  gateway: Gateway,
  hostToken: string | undefined,
  openCall: (context: CallContext) => OpenCall,
): Binding {
  return bind(HostLinkServiceDefinition, {
    async *linkHost(requests, context) {
      const messages = requests[Symbol.asyncIterator]();
      const hello = await messages.next();
      if (hello.done) return;
      const replies = { [Symbol.asyncIterator]: () => messages };
      if (isHost(context, hostToken) && hello.value.name === '') {
        await admit(gateway, DEFAULT_HOST, hello.value, context.signal);
        yield* relayFrames(gateway, { name: DEFAULT_HOST, owner: '' }, replies, context.signal);
        return;
      }
      const { call, end } = openCall(context);
      try {
        yield* linkPersonalHost(call, hello.value, replies);
      } finally {
        end();
      }
    },
  });
}

async function* linkPersonalHost(
  call: Call,
  hello: LinkHostRequest,
  replies: AsyncIterable<LinkHostRequest>,
): AsyncGenerator<Partial<LinkHostResponse>> {
  const { caller, store, signal, asCaller } = call;
  const { name, version, terms } = checkHello(caller, hello);
  // The name is claimed first, so that only its owner learns of other instances. The terms are saved only once this
  // instance is admitted.
  await store.saveHost({ name, version }, asCaller);
  await admit(call, name, hello, signal);
  await store.saveHost({ name, version, terms }, asCaller);
  try {
    yield* relayFrames(call, { name, owner: caller.person }, replies, signal);
  } finally {
    // Only for the time at which it was last seen.
    store.saveHost({ name, version }, { metadata: asCaller.metadata }).catch(() => undefined);
  }
  // Its token may have been revoked.
  signal.throwIfAborted();
}

function checkHello({ readOnly, tokenName }: Caller, hello: LinkHostRequest): LinkHostRequest {
  const { name, version, terms } = hello;
  if (personalHost(name.toLowerCase()) === '')
    throw new CoppiceError(
      ProblemCode.FORBIDDEN,
      `The host ${DEFAULT_HOST} links with the host's token: see COPPICE_HOST_TOKEN_FILE. Any other needs a name of its own.`,
    );
  if (readOnly)
    throw new CoppiceError(
      ProblemCode.FORBIDDEN,
      `The token "${tokenName}" is for reading only, so it can't have a host.`,
    );
  if (!terms?.loosestApprovalMode || terms.people.length > MAX_PEOPLE || !terms.people.every(isProfileName))
    throw invalid(`A host's terms need an approval mode, and can name up to ${MAX_PEOPLE} people.`);
  checkEnum('The approval mode', ApprovalMode, terms.loosestApprovalMode);
  return { ...hello, name: checkHostName(name), version: checkKey(version, "The host's version") };
}

export function isHost({ metadata }: CallContext, hostToken: string | undefined): boolean {
  return sameSecret(bearerToken(metadata), hostToken);
}

/** A second instance of a host is refused for as long as the first answers. */
async function admit(
  { bus }: Gateway,
  name: string,
  { instanceId, version, isStandby }: LinkHostRequest,
  signal: AbortSignal,
): Promise<void> {
  const problem = releaseProblem(name, version, VERSION);
  if (problem) throw new CoppiceError(ProblemCode.BAD_CONFIG, problem);
  const other = await connectHost(bus, { name, patienceMs: isStandby ? STANDBY_WAIT_MS : 0 })
    .getHostStatus({}, { signal })
    .catch(() => undefined);
  if (!other || other.instanceId === instanceId) return;
  const { pid, host } = other.process ?? {};
  throw new CoppiceError(
    ProblemCode.CONFLICT,
    `Another workspace host is connected as ${name}: process ${pid} on ${host}.`,
  );
}

/** Ends when the link may be stale. A host that is alive then dials again, and has to be admitted again. */
async function* relayFrames(
  { bus }: Gateway,
  { name, owner }: Pick<Host, 'name' | 'owner'>,
  replies: AsyncIterable<LinkHostRequest>,
  left: AbortSignal,
): AsyncGenerator<Partial<LinkHostResponse>> {
  const linkId = randomUUID();
  const link = new AbortController();
  const end = (): void => link.abort();
  const outbox = new EventEmitter();
  const outgoing = on(outbox, 'frame', { signal: link.signal }) as AsyncIterable<[LinkHostResponse]>;
  const waiting = new Map<number, (reply: HostFrameReply | undefined) => void>();
  let lastFrameId = 0;

  const relay: FrameAnswerer = (frame) =>
    new Promise((resolve) => {
      const frameId = ++lastFrameId;
      const silence = setTimeout(end, FRAME_TIMEOUT_MS);
      waiting.set(frameId, (reply) => {
        clearTimeout(silence);
        waiting.delete(frameId);
        resolve(reply ?? { outcome: { $case: 'problem', problem: toProblem(hostOfflineError()) } });
      });
      outbox.emit('frame', { frameId, frame, traceparent: currentTraceparent() });
    });
  const readReplies = async (): Promise<void> => {
    for await (const { frameId, reply } of replies) waiting.get(frameId)?.(reply);
  };

  if (left.aborted) return;
  left.addEventListener('abort', end);
  void readReplies().then(end, end);
  // While the bus was away, another gateway may have admitted another instance.
  const forgetReconnects = bus.onReconnect(end);
  const subscriptions = await Promise.all([
    bus.subscribe(hostLinks(name), (linked) => linked.linkId !== linkId && end()),
    joinHost(bus, name, relay),
  ]);
  try {
    for (const topic of [hostLinks(name), allHostLinks])
      bus.publish(topic, { linkId, host: personalHost(name) });
    yield { owner };
    for await (const [message] of outgoing) yield message;
  } catch (error) {
    if (!link.signal.aborted) throw error;
  } finally {
    forgetReconnects();
    await Promise.all(subscriptions.map((subscription) => subscription.close()));
    for (const settle of waiting.values()) settle(undefined);
  }
}
