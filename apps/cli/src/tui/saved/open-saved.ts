import { randomUUID } from 'node:crypto';
import type { ForkSessionRequest } from '@coppice/protocol';
import { shortId } from '../../render/words';
import { resumeSession } from '../../resume';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { confirm } from '../picker/choose';
import type { PickedSession } from './session-picker';

export const ACTIVE_THREAD: ForkSessionRequest['scope'] = { $case: 'atEntryId', atEntryId: 0 };

/** Opens a session in its own profile, and in its own directory unless `cwd` names another. */
export async function openSaved(tui: TuiContext, id: string, cwd?: string): Promise<void> {
  const { link, current } = tui;
  const cli = { ...tui.cli, isProfileNamed: false };
  const session = await resumeSession(cli, link, { resume: id, cwd }, undefined, (_cli, trouble, here) =>
    confirm(tui, 'Move the session here?', `Move it to ${here}`, trouble),
  );
  if (!session) return;
  await current.open(session.id);
  if (session.profile !== cli.profile)
    tui.notice(styled('dim', `Now in the profile ${session.profile}, which has this session.`));
}

export async function openPicked(
  tui: TuiContext,
  picked: PickedSession | undefined,
  cwd?: string,
): Promise<void> {
  if (!picked) return;
  const { session, forks } = picked;
  if (forks) await openFork(tui, { sessionId: session.id, scope: ACTIVE_THREAD, cwd });
  else await openSaved(tui, session.id, cwd);
}

export async function openFork(
  tui: TuiContext,
  wanted: Partial<ForkSessionRequest> & { sessionId: string },
): Promise<void> {
  const forkId = randomUUID();
  const { message } = await tui.link.call(({ tree }) => tree.forkSession({ ...wanted, forkId }));
  await tui.current.open(forkId);
  if (message) tui.composer.putBack(message);
  tui.notice(
    styled('dim', `This is ${shortId(forkId)}, a fork. To go back: /resume ${shortId(wanted.sessionId)}`),
  );
}
