import { randomUUID } from 'node:crypto';
import { allSessions, type GatewayLink, sessionDirectory } from '@coppice/client';
import { required } from '@coppice/protocol';
import { invalid, settingsChange } from './arguments';
import { Connection } from './connection';
import { createHandle } from './session';
import type { Coppice } from './surface';

export function createCoppice(link: GatewayLink, profile: string, stop?: () => Promise<void>): Coppice {
  const connection = new Connection(link, profile);
  return {
    async createSession({ id = randomUUID(), cwd = '.', title, role, ...settings } = {}) {
      const wanted = {
        profile,
        cwd: await sessionDirectory(cwd),
        title,
        role,
        settings: settingsChange(settings),
      };
      const { session } = await connection.call(({ sessions }) =>
        sessions.createSession({ sessionId: id, session: wanted, environment: link.environment }),
      );
      return createHandle(connection, required(session, 'the session'));
    },

    async openSession(idPrefix) {
      // It would match a profile's only session.
      if (!idPrefix) throw invalid("The session's id is empty.");
      const { session } = await connection.call(({ sessions }) =>
        sessions.findSession({ idPrefix, profile }),
      );
      return createHandle(connection, required(session, 'the session'));
    },

    async *listSessions({ cwd, archived } = {}) {
      yield* allSessions(connection.link, { profile, archived, cwd: cwd && (await sessionDirectory(cwd)) });
    },

    async close() {
      connection.close();
      await stop?.();
    },
  };
}
