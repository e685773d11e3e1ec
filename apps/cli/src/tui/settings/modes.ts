import { ApprovalMode, enumName, enumNames, enumValue, QueueMode } from '@coppice/protocol';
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
  // Stored first: a mode set on the session to come would pass for a launch's flag, and hold after /new.
  const { approvalMode: now } = await tui.current.stored();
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
  const { id: sessionId, queueModes } = await tui.current.stored();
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
  await tui.link.call(({ inputs }) => inputs.setQueueModes({ sessionId, modes: choice.modes }));
  tui.notice(styled('dim', `${choice.said}.`));
}
