import { listPromptFiles, moveWarnings } from '@coppice/client/browser';
import { type CoppiceError, hasProblem, ProblemCode, type Session } from '@coppice/protocol';
import { hostName } from '@coppice/thread';
import type { ReactNode } from 'react';
import { handleOf, link } from '../gateway/link';
import { useRead } from '../gateway/requests';
import { DirectoryField, HostField, usePlace } from '../sessions/place-fields';
import { Dialog, openDialog } from '../ui/dialog';
import { notifyLines } from '../ui/notice';

const RECHECK_MS = 3000;

/** Why the session's directory can't be used, if it can't. */
export function useMissingDirectory(
  { id, profile, host, cwd, lastRunFailed }: Session,
  isWanted: boolean,
): CoppiceError | undefined {
  // Listing its commands is a read that needs the directory.
  const { data } = useRead(
    ['directory', profile, host, cwd, lastRunFailed],
    (signal) =>
      listPromptFiles(link, { id, profile, host, cwd })
        .page({ limit: 1 }, signal)
        .then(
          () => null,
          (error: unknown) => (hasProblem(error, ProblemCode.DIRECTORY_MISSING) ? error : null),
        ),
    { enabled: isWanted, gcTime: 0, refetchInterval: ({ state }) => (state.data ? RECHECK_MS : false) },
  );
  return data ?? undefined;
}

export function moveSession(session: Session): void {
  openDialog(<MoveDialog session={session} />);
}

function MoveDialog({ session }: { session: Session }): ReactNode {
  const from = hostName(session.host);
  const place = usePlace(session.profile, { host: from, cwd: session.cwd });
  const { host, cwd } = place;
  const stays = host === from;

  async function move(): Promise<void> {
    const moved = await handleOf(session.id).move(cwd.trim(), { host: stays ? undefined : host });
    notifyLines(moveWarnings(session, moved.session, moved.leftOut));
  }

  return (
    <Dialog title="Move the session" verb="Move" onSubmit={move}>
      <HostField place={place} />
      <DirectoryField place={place} />
      <p className="hint">
        {stays
          ? 'The agent works there from now on. No file is moved.'
          : `Name a checkout of the same repository. The session goes on in a new worktree of it, with its uncommitted changes. The files on ${from} stay as they are.`}
      </p>
    </Dialog>
  );
}
