import { type GatewayLink, hostAt } from '@coppice/client';
import { ApprovalMode, DEFAULT_PROFILE, DEFAULT_ROLE, type Session } from '@coppice/protocol';
import {
  creatorOf,
  isTeamSession,
  jobCountText,
  oneLine,
  personalHost,
  residentStateText,
} from '@coppice/thread';
import { visibleWidth } from '@earendil-works/pi-tui';
import { costText, tokens } from '../../render/words';
import { type Span, styled } from '../../screen/screen';
import { withTilde } from '../composer/paths';
import type { TuiServices } from '../context';
import type { CurrentSession } from '../session/current-session';

const CONTEXT_WARNING_PERCENT = 80;

/** Where the session works on the left, and what it runs on and has used on the right; in two rows if need be. */
export function footerRows(
  { theme, connection }: TuiServices,
  current: CurrentSession,
  { defaultModel, branch }: { defaultModel: string; branch: string },
  width: number,
): string[] {
  const { session, upcoming, profile, project, selection } = current;
  const { role } = session ?? upcoming;
  const joined = (parts: (Span | false | undefined)[]): string =>
    parts
      .flatMap((part) => (part ? theme.line(typeof part === 'string' ? styled('dim', part) : part) : []))
      .join(theme.dim(' · '));
  const jobCount = session ? jobCountText(session) : '';
  const modes = [
    whoseText(connection.link, current),
    branch !== '' && styled('cyan', oneLine(branch, Math.floor(width / 2))),
    profile !== DEFAULT_PROFILE && `profile ${profile}`,
    role !== DEFAULT_ROLE && role,
    selection?.planning && styled('cyan', 'plan mode'),
    (session ?? upcoming.settings)?.approvalMode === ApprovalMode.SANDBOX && 'sandbox',
    (session ?? upcoming.settings)?.approvalMode === ApprovalMode.AUTO && 'no approvals',
    jobCount !== '' && styled('cyan', jobCount),
  ];
  const model = oneLine([selection?.model || defaultModel, selection?.effort].filter(Boolean).join(':'), 60);
  const right = joined([model, session && contextUse(session), costText(session?.usage)]);
  const directory = withTilde(project).replaceAll('\n', ' ');
  const left = joined([endOf(directory, width - visibleWidth(joined(['.', ...modes])) + 1), ...modes]);
  const gap = width - visibleWidth(left + right);
  const goal = session?.goal;
  return [
    ...(gap >= 2 ? [left + ' '.repeat(gap) + right] : [left, right]),
    ...(session?.resident && !session.activeRun
      ? [joined([`${session.resident.name}: ${residentStateText(session, new Date())}`])]
      : []),
    ...(goal ? [joined([`Goal${goal.paused ? ' (paused)' : ''}: ${oneLine(goal.text, width)}`])] : []),
  ];
}

/** Empty for someone who works alone. On a machine that has joined a server, it also shows that the server is in use. */
function whoseText(link: GatewayLink, current: CurrentSession): string {
  const { session } = current;
  const host = hostAt(link, current);
  if (!link.endpoint.ownHost && !(session ? isTeamSession(session) : personalHost(host))) return '';
  return session ? `${creatorOf(session)} on ${host}` : `on ${host}`;
}

function contextUse({ branch }: Session): Span | false {
  if (!branch?.contextTokens) return false;
  if (!branch.contextWindow) return `${tokens(branch.contextTokens)} tokens`;
  const percent = Math.ceil((100 * branch.contextTokens) / branch.contextWindow);
  return styled(
    percent >= CONTEXT_WARNING_PERCENT ? 'yellow' : 'dim',
    `${percent}% of ${tokens(branch.contextWindow)}`,
  );
}

/** Shortens a path from its start, since the last folders identify it best. */
function endOf(path: string, width: number): string {
  const folders = path.split('/');
  let shown = path;
  while (visibleWidth(shown) > width && folders.length > 1) {
    folders.shift();
    shown = `…/${folders.join('/')}`;
  }
  return shown;
}
