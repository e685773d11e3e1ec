// The tools for the user's list of tasks, and for a resident's alarm and quiet wakings.
import type { Execution } from '@coppice/execution';
import {
  derivedId,
  enumValue,
  required,
  type Task,
  TaskState,
  type ToolCall,
  type ToolResult,
  type UpdateTaskRequest,
} from '@coppice/protocol';
import { retryWhileUnavailable } from '@coppice/runtime';
import { clockTimeAndZone, inTaskOrder, nextWaking, parseTime, taskText, TIME_ADVICE } from '@coppice/thread';
import { STAY_QUIET, TASKS, WAKE_AT } from '@coppice/tools';
import type { Runner } from '../runner';

type Outcome = Partial<ToolResult>;

export async function useTasks(runner: Runner, execution: Execution, call: ToolCall): Promise<Outcome> {
  const { action, number, revision, text, state, due } = TASKS.parse(call.arguments);
  const { session, run, interruptions } = execution;
  const [profile, sessionId] = [session.profile, session.spawn?.rootId ?? session.id];
  const timeZone = session.resident?.terms?.timeZone;
  const now = new Date();
  const show = (task: Task): string => `${taskText(task, now, timeZone)}, revision ${task.revision}`;
  const ask = <Response>(send: () => Promise<Response>): Promise<Response> =>
    retryWhileUnavailable(send, interruptions.workSignal);
  const isWhole = (value: number | undefined): value is number => value === (value ?? -1) >>> 0;

  if (action === 'list' && isWhole(number)) {
    const task = required((await ask(() => runner.tasks.getTask({ profile, number }))).task, 'the task');
    return { text: `${show(task)}\n\n${task.text}` };
  }
  if (action === 'list') {
    const { tasks, nextCursor } = await ask(() => runner.tasks.listTasks({ profile }));
    const remark = tasks.length === 0 ? 'Nothing is to do.' : 'list with a number gives all of that task.';
    const lines = [...inTaskOrder(tasks).map(show), nextCursor && 'Older ones are left out.'];
    return {
      text: [...lines, `[It is ${clockTimeAndZone(now, timeZone)}. ${remark}]`].filter(Boolean).join('\n'),
    };
  }

  const dueAt = due === undefined ? undefined : timeNamed(due, now, timeZone);
  if (action === 'add') {
    if (!text) throw new Error('add needs text.');
    const request = {
      profile,
      sessionId,
      text,
      dueAt,
      taskId: derivedId('task', run.id, String(run.replyEntryId), call.id),
    };
    return {
      text: `Added ${show(required((await ask(() => runner.tasks.addTask(request))).task, 'the task'))}`,
    };
  }
  if (!isWhole(number) || !isWhole(revision))
    throw new Error('update needs the number and the revision that list shows.');
  const request: UpdateTaskRequest = {
    profile,
    sessionId,
    task: { number, revision },
    text,
    state: enumValue(TaskState, state ?? '') ?? TaskState.UNSPECIFIED,
    due: dueAt ? { $case: 'dueAt', dueAt } : due === undefined ? undefined : { $case: 'noDue', noDue: true },
  };
  return { text: show(required((await ask(() => runner.tasks.updateTask(request))).task, 'the task')) };
}

/** The run ends once the reply's other calls, and their hooks, are done. */
export async function stayQuiet(_: Runner, { run }: Execution, call: ToolCall): Promise<Outcome> {
  const { note } = STAY_QUIET.parse(call.arguments);
  if (!run.waking) throw new Error('A person has written to you, so give them an answer.');
  return { text: 'Nothing is sent.', quiet: { note } };
}

/** The store sets the alarm when it takes this result. */
export async function wakeAt(_: Runner, { session }: Execution, call: ToolCall): Promise<Outcome> {
  const { time, reason } = WAKE_AT.parse(call.arguments);
  const resident = required(session.resident, 'the resident');
  const [now, timeZone] = [new Date(), resident.terms?.timeZone];
  const alarm = { at: timeNamed(time, now, timeZone), reason };
  if (!alarm.at) return { text: 'You have no alarm now.', alarm };
  if (alarm.at <= now) throw new Error(`That has passed. It is ${clockTimeAndZone(now, timeZone)}.`);
  const allowed = nextWaking({ ...session, resident: { ...resident, alarm, tickAt: undefined } }, now);
  if (!allowed)
    return { text: 'The alarm is set, but you are paused, and wake only once the user resumes you.', alarm };
  const isLater = allowed > alarm.at;
  return {
    text: `You will wake at ${clockTimeAndZone(allowed, timeZone)}${isLater ? ', the first time that your hours and limits allow' : ''}.`,
    alarm,
  };
}

/** Undefined for `none`. */
function timeNamed(text: string, now: Date, timeZone: string | undefined): Date | undefined {
  const time = parseTime(text, now, timeZone);
  if (time || /^\s*(none)?\s*$/i.test(text)) return time;
  throw new Error(`That is no time. ${TIME_ADVICE}`);
}
