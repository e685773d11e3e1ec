import { required, type Session, type SettingsChange } from '@coppice/protocol';
import type { Cli } from './cli';
import { openSession } from './gateway';

/** The session after a change to its settings, or as it is if there is none. */
export async function configureSession(
  cli: Cli,
  id: string | undefined,
  settings: Partial<SettingsChange>,
): Promise<Session> {
  const { link, session } = await openSession(cli, id);
  if (Object.values(settings).every((value) => value === undefined)) return session;
  const request = { sessionId: session.id, settings };
  const changed = await link.call(({ sessions }) =>
    sessions.configureSession({ ...request, environment: link.environment }),
  );
  return required(changed.session, 'session');
}
