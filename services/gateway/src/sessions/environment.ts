import { randomUUID } from 'node:crypto';
import { type CompactSessionRequest, isOwner } from '@coppice/protocol';
import { borrowedId, type Environment } from '@coppice/runtime';
import type { Call, Gateway } from '../gateway';
import { checkBytes } from '../validation';

const MAX_FOCUS_BYTES = 4096;

// The store never sees an environment. Only a prompt changes a session's; other calls at most borrow the caller's.

type Variables = Record<string, string>;

/** Only the owner's, over a local connection. For a named token, the store hasn't yet checked access to the session. */
export function acceptsEnvironment(call: Call, environment: Variables): boolean {
  return call.isLocal && isOwner(call.caller) && Object.keys(environment).length > 0;
}

/** Sends a prompt to the store. If it is accepted, the session has the caller's environment from then on. */
export function sendPrompt<Request extends { sessionId: string; environment: Variables }, Reply>(
  call: Call,
  request: Request,
  send: (request: Request) => Promise<Reply>,
  isAccepted: (reply: Reply) => boolean = () => true,
): Promise<Reply> {
  const { sessionId, environment } = request;
  const reply = send({ ...request, environment: {} });
  if (acceptsEnvironment(call, environment))
    call.environments.rememberIfAccepted(sessionId, environment, reply.then(isAccepted));
  return reply;
}

/** Keeps the caller's environment while `work` runs, and passes it the id to find it by. Without one, that is the session's id. */
export async function withCallerEnvironment<Result>(
  call: Call,
  { sessionId, environment }: { sessionId: string; environment: Variables },
  work: (environmentId: string) => Promise<Result>,
  environmentId: string = randomUUID(),
): Promise<Result> {
  if (!acceptsEnvironment(call, environment)) return work(sessionId);
  call.environments.remember(environmentId, environment);
  return work(environmentId).finally(() => call.environments.forget(environmentId));
}

/** For a request that may begin a summary's run. The caller's environment is used only for that run. */
export function prepareSummary<Request extends CompactSessionRequest>(call: Call, request: Request): Request {
  checkBytes('The focus', request.focus, MAX_FOCUS_BYTES);
  const runId = request.runId || randomUUID();
  if (acceptsEnvironment(call, request.environment))
    call.environments.remember(borrowedId(request.sessionId, runId), request.environment);
  return { ...request, focus: request.focus.trim(), runId, environment: {} };
}

/** For what the gateway does for a profile by itself, such as running a channel. */
export async function profileEnvironment({ environments }: Gateway, profile: string): Promise<Environment> {
  return (await environments.find([], profile, ''))?.env ?? process.env;
}
