import type { Link } from './link';

/** An embedded gateway holds a session's environment in memory only, so a restarted one needs it again. */
export async function resendEnvironment(link: Link, sessionId: string, signal?: AbortSignal): Promise<void> {
  const { environment } = link;
  if (Object.keys(environment).length === 0) return;
  await link.client.sessions.configureSession({ sessionId, environment }, { signal });
}
