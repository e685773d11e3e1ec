import type { Call } from '../gateway';

/** Keeps a local caller's environment for the runner, and returns the request without it: the store never sees one. */
export function takeEnvironment<Request extends { sessionId: string; environment: Record<string, string> }>(
  call: Call,
  request: Request,
): Request {
  if (call.isLocal && Object.keys(request.environment).length > 0)
    call.environments.remember(request.sessionId, request.environment);
  return { ...request, environment: {} };
}
