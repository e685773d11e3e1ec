import { basename } from 'node:path';
import { sessionDirectory } from '@coppice/client';
import type { GatewayLink } from '@coppice/client';
import { CoppiceError, type Session } from '@coppice/protocol';
import { openTranscript, resolveTranscript } from '@coppice/transcripts/read';
import type { Cli } from '../cli';
import { importNotes } from '../render/imports';
import { shortId } from '../render/words';
import { progressOn } from './progress';

/** The session that a transcript came from, or else the one that importing it gives. */
export async function sessionOfPath(
  { screen, profile }: Cli,
  link: GatewayLink,
  path: string,
  inAnyProfile: boolean,
): Promise<Session> {
  const showProgress = progressOn(screen);
  try {
    const imported = await resolveTranscript(link, await openTranscript(path), {
      profile,
      inAnyProfile,
      fallbackCwd: await sessionDirectory('.'),
      onProgress: (...progress) => showProgress(basename(path), ...progress),
    });
    const { session, addedEntries } = imported;
    if (addedEntries > 0)
      screen.noteAll([`Imported ${path} as ${shortId(session.id)}.`, ...importNotes(path, imported)]);
    return session;
  } catch (error) {
    if (!(error instanceof CoppiceError)) throw error;
    const { code, message, retryable } = error;
    throw new CoppiceError(code, `Can't open ${path}. ${message}`, { retryable, cause: error });
  }
}
