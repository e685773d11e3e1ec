import { ApprovalMode, enumName, enumNames, enumValue, QueueMode, type Session } from '@coppice/protocol';
import { UsageError } from '../../failure';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { choose } from '../picker/choose';

export const APPROVAL_NOTES: Readonly<Record<string, string>> = {
  ask: 'Edits and commands ask.',
  'ask-command': 'Commands ask, and so do paths outside the directory.',
  auto: 'Nothing asks.',
};

const QUEUES = [
  ['steering', 'Steering'],
  ['followUp', 'Follow-ups'],
] as const;

export async function switchApproval(tui: TuiContext, typed: string): Promise<void> {
  const names = enumNames(ApprovalMode);
  const { approvalMode: now } = await modesInUse(tui);
  const choices = names.map((name) => ({
    value: name,
    name,
    note: APPROVAL_NOTES[name],
    isCurrent: enumValue(ApprovalMode, name) === now,
  }));
  const name = typed.toLowerCase() || (await choose(tui, 'Approvals in this session', choices));
  if (name === undefined) return;
  const approvalMode = enumValue(ApprovalMode, name);
  if (!approvalMode) throw new UsageError(`The approval mode is one of: ${names.join(', ')}.`);
  await tui.current.configure({ approvalMode });
  tui.notice(styled('dim', `This session's approval mode is ${name}. ${APPROVAL_NOTES[name]}`));
}

export async function switchDelivery(tui: TuiContext): Promise<void> {
  const { queueModes } = await modesInUse(tui);
  const choices = QUEUES.flatMap(([queue, title]) =>
    [QueueMode.ONE_AT_A_TIME, QueueMode.ALL].map((mode) => ({
      value: {
        modes: { [queue]: mode },
        said: `${title}: ${enumName(QueueMode, mode)}`,
      },
      name: `${title}: ${enumName(QueueMode, mode)}`,
      isCurrent: queueModes?.[queue] === mode,
    })),
  );
  const choice = await choose(tui, 'How waiting messages are delivered in this session', choices, {
    isMenu: true,
  });
  if (!choice) return;
  await tui.current.setQueueModes(choice.modes);
  tui.notice(styled('dim', `${choice.said}.`));
}

/** The session's, or those that the one to come will get. */
async function modesInUse(tui: TuiContext): Promise<Pick<Session, 'approvalMode' | 'queueModes'>> {
  const { session, upcoming } = tui.current;
  if (session) return session;
  // Loaded late: the config's schema would slow every launch.
  const config = await (await import('./local-profile')).localConfig(tui);
  const { settings, queueModes } = upcoming;
  return {
    approvalMode: settings?.approvalMode || config?.approval || ApprovalMode.UNSPECIFIED,
    queueModes: {
      steering: queueModes?.steering || config?.steeringMode || QueueMode.UNSPECIFIED,
      followUp: queueModes?.followUp || config?.followUpMode || QueueMode.UNSPECIFIED,
    },
  };
}
