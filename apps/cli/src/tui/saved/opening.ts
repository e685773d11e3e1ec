import type { GatewayLink } from '@coppice/client';
import { describeError } from '@coppice/protocol';
import type { ResumeFlags } from '../../resume';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import type { CurrentSession } from '../session/current-session';
import { pointToProvider } from '../settings/offered-models';
import { OFFERED_SESSIONS, offerSessions } from './launch-offer';
import { openPicked } from './open-saved';
import { pickSession, recentSessions } from './session-picker';

/** What a launch does once its screen is up. Saved work is looked up before, so that no key comes ahead of the offer. */
export async function prepareOpening(
  link: GatewayLink,
  current: CurrentSession,
  { resume, cwd }: ResumeFlags,
): Promise<(tui: TuiContext) => Promise<void>> {
  const recent = current.session || resume ? [] : await recentSessions({ link, current }, OFFERED_SESSIONS);
  return async (tui) => {
    try {
      if (resume === true) await openPicked(tui, await pickSession(tui), cwd);
      else if (recent.length > 0) await openPicked(tui, await offerSessions(tui, recent));
    } catch (error) {
      tui.notice(styled('red', describeError(error)));
    }
    void pointToProvider(tui);
  };
}
