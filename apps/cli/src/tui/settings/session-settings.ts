import {
  APPROVAL_NOTES,
  EFFORT_NAMES,
  listProfileTools,
  readSandboxProblem,
  runSlashCommand,
  switchToTools,
} from '@coppice/client';
import {
  ApprovalMode,
  enumName,
  enumNames,
  enumValue,
  QueueMode,
  type Session,
  type SessionTool,
} from '@coppice/protocol';
import { textMatcher, type ToolChoice, toolChoiceOf } from '@coppice/thread';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { choose } from '../picker/choose';
import { pick } from '../picker/picker';

const QUEUES = [
  ['steering', 'Steering'],
  ['followUp', 'Follow-ups'],
] as const;

export async function pickEffort(tui: TuiContext): Promise<void> {
  const now = tui.current.selection?.effort || 'default';
  const choices = EFFORT_NAMES.map((name) => ({ value: name, name, isCurrent: name === now }));
  const name = await choose(tui, 'Reasoning effort', choices);
  if (name) await runSlashCommand(tui.commandClient, 'effort', name);
}

export async function pickApproval(tui: TuiContext): Promise<void> {
  const names = enumNames(ApprovalMode);
  const { approvalMode: now } = await modesInUse(tui);
  const choices = names.map((name) => ({
    value: name,
    name,
    note: APPROVAL_NOTES[name],
    isCurrent: enumValue(ApprovalMode, name) === now,
  }));
  const name = await choose(tui, 'Approvals in this session', choices);
  if (name) await runSlashCommand(tui.commandClient, 'approval', name);
}

export async function pickDelivery(tui: TuiContext): Promise<void> {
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

/** The session's modes, or those that a new one will get. */
export async function modesInUse(tui: TuiContext): Promise<Pick<Session, 'approvalMode' | 'queueModes'>> {
  const { session, upcoming } = tui.current;
  if (session) return session;
  // Loaded late: the config's schema would slow every launch.
  const config = await (await import('./local-profile')).localConfig(tui);
  const { settings, queueModes } = upcoming;
  return {
    approvalMode:
      settings?.approvalMode ||
      config?.approval ||
      (config ? await defaultMode(tui) : ApprovalMode.UNSPECIFIED),
    queueModes: {
      steering: queueModes?.steering || config?.steeringMode || QueueMode.UNSPECIFIED,
      followUp: queueModes?.followUp || config?.followUpMode || QueueMode.UNSPECIFIED,
    },
  };
}

/** What the gateway gives a new session whose profile names no mode. */
async function defaultMode(tui: TuiContext): Promise<ApprovalMode> {
  return (await readSandboxProblem(tui.link, tui.current)) === ''
    ? ApprovalMode.SANDBOX
    : ApprovalMode.ASK_COMMAND;
}

export async function pickTools(tui: TuiContext): Promise<void> {
  const toolChoice = await tickTools(tui);
  if (toolChoice) await switchToTools(tui.commandClient, toolChoice);
}

/** Undefined if the user leaves them as they were. */
async function tickTools(tui: TuiContext): Promise<ToolChoice | undefined> {
  const { handle, profile, upcoming } = tui.current;
  const tools = await (handle?.tools() ?? listProfileTools(tui.link, profile, upcoming.settings?.toolChoice));
  let ticked = new Set(tools.flatMap(({ name, chosen }) => (chosen ? name : [])));
  const hasAll = (): boolean => ticked.size === tools.length;
  return pick<SessionTool, ToolChoice>(tui, {
    title: () => `Tools · ${ticked.size} of ${tools.length}`,
    read: (query) => {
      const matches = textMatcher(query);
      return [{ items: tools.filter(({ name }) => matches(name)), hasMore: false }];
    },
    keyOf: ({ name }) => name,
    row: ({ name }) => ({ text: `[${ticked.has(name) ? 'x' : ' '}] ${name}` }),
    details: ({ summary }) => [styled('dim', summary)],
    actions: [
      {
        key: 'app.tools.toggle',
        hint: () => 'tick',
        run: ({ listing: { selected } }) => {
          if (selected && !ticked.delete(selected.name)) ticked.add(selected.name);
        },
      },
      {
        key: 'app.tools.toggleAll',
        hint: () => (hasAll() ? 'none' : 'all'),
        run: () => void (ticked = new Set(hasAll() ? [] : tools.map(({ name }) => name))),
      },
      {
        key: 'tui.select.confirm',
        hint: () => 'save',
        run: ({ close }) => close(toolChoiceOf(tools, ticked)),
      },
    ],
  });
}
