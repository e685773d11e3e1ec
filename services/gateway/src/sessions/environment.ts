import { isOwner } from '../auth/authorize';
import type { Call } from '../gateway';

/**
 * Keeps the local owner's environment for the runner, and returns the request without it: the store never sees
 * one. A named token's is dropped, since the store has yet to say whether the session is that token's to use.
 */
export function takeEnvironment<Request extends { sessionId: string; environment: Record<string, string> }>(
  call: Call,
  request: Request,
): Request {
  if (isHeeded(call, request.environment)) call.environments.remember(request.sessionId, request.environment);
  return { ...request, environment: {} };
}

export function isHeeded(call: Call, environment: Record<string, string>): boolean {
  return call.isLocal && isOwner(call.caller) && Object.keys(environment).length > 0;
}
