import { parseDueTime, SessionHandle, type TaskChange, TaskList } from '@coppice/client';
import { enumName, required, type Task, TaskState } from '@coppice/protocol';
import { clockTime, isDue, oneLine, taskText } from '@coppice/thread';
import type { Cli, Report } from '../cli';
import { UsageError } from '../failure';
import { openGateway } from '../gateway';
import { type ChatFlags, newSessionOf } from '../program/chat-flags';
import { readText } from '../read-input';
import { table } from '../render/table';
import { shortId } from '../render/words';
import { followTurn } from '../turn/follow';

interface TaskFlags {
  readonly due?: string;
  readonly revision?: number;
}

async function openList(cli: Cli): Promise<TaskList> {
  return new TaskList(await openGateway(cli), cli.profile);
}

async function readTask(list: TaskList, number = '', { revision }: TaskFlags): Promise<Task> {
  const task = await list.get(number);
  return { ...task, revision: revision ?? task.revision };
}

export async function listTasks(cli: Cli, _: string[], { all }: { all?: boolean }): Promise<Report> {
  const tasks = await (await openList(cli)).all({ includeDone: all });
  const json = { tasks: tasks.map(taskJson) };
  if (tasks.length === 0) return { json, notes: ['Nothing is to do. `coppice tasks add TEXT` adds a task.'] };
  const now = new Date();
  const rowOf = (task: Task): string[] => [
    String(task.number),
    isDue(task, now) ? 'overdue' : enumName(TaskState, task.state),
    task.dueAt ? clockTime(task.dueAt) : '',
    task.sessionIds.slice(-1).map(shortId).join(),
    oneLine(task.text, 70),
  ];
  return { json, lines: table(['#', 'STATE', 'DUE', 'SESSION', 'TASK'], tasks.map(rowOf)) };
}

export async function addTask(cli: Cli, words: string[], { due }: TaskFlags): Promise<Report> {
  const dueAt = due === undefined ? due : parseDueTime(due);
  const text = await readText(words, cli.stdin);
  return reportOf(await (await openList(cli)).add(text, dueAt), 'Added ');
}

export async function showTask(cli: Cli, [number = '']: string[]): Promise<Report> {
  const task = await (await openList(cli)).get(number);
  const { text, revision, writtenBy, sessionIds } = task;
  const about = `Written by ${writtenBy}. Revision ${revision}. Sessions: ${sessionIds.map(shortId).join(', ') || 'none'}.`;
  const heading = taskText(task, new Date());
  return {
    json: taskJson(task),
    lines: [heading, about, ...(heading.includes(text) ? [] : ['', ...text.split('\n')])],
  };
}

export async function startTask(
  cli: Cli,
  [number = '']: string[],
  flags: ChatFlags & TaskFlags,
): Promise<Report> {
  const link = await openGateway(cli);
  const list = new TaskList(link, cli.profile);
  const task = await list.getToStart(number, flags.revision);
  const session = await newSessionOf(link, flags);
  const status = await list.start(task, session, { maxCostUsd: flags.maxCost, unattended: flags.unattended });
  return followTurn(cli, new SessionHandle(link, required(status.session, 'the session').id), status, flags);
}

export async function editTask(cli: Cli, [number, ...words]: string[], flags: TaskFlags): Promise<Report> {
  if (words.length === 0 && flags.due === undefined) throw new UsageError('Give the new text, or --due.');
  const dueAt = flags.due === undefined ? undefined : parseDueTime(flags.due);
  return update(cli, number, flags, {
    dueAt,
    text: words.length > 0 ? await readText(words, cli.stdin) : undefined,
  });
}

export function finishTask(cli: Cli, [number]: string[], flags: TaskFlags): Promise<Report> {
  return update(cli, number, flags, { state: TaskState.DONE });
}

export function reopenTask(cli: Cli, [number]: string[], flags: TaskFlags): Promise<Report> {
  return update(cli, number, flags, { state: TaskState.OPEN });
}

async function update(
  cli: Cli,
  number: string | undefined,
  flags: TaskFlags,
  change: TaskChange,
): Promise<Report> {
  const list = await openList(cli);
  return reportOf(await list.update(await readTask(list, number, flags), change));
}

export async function removeTask(cli: Cli, [number]: string[], flags: TaskFlags): Promise<Report> {
  const list = await openList(cli);
  const task = await readTask(list, number, flags);
  await list.remove(task);
  return reportOf(task, 'Removed ');
}

function reportOf(task: Task, verb = ''): Report {
  return { json: taskJson(task), lines: [verb + taskText(task, new Date())] };
}

function taskJson(task: Task): object {
  const { number, revision, text, sessionIds, createdBy, writtenBy, createdAt, updatedAt } = task;
  const [state, dueAt] = [enumName(TaskState, task.state), task.dueAt ?? null];
  // Other commands take a task by its number, and ids in JSON are strings.
  const taskId = String(number);
  return {
    taskId,
    number,
    revision,
    text,
    state,
    dueAt,
    sessionIds,
    createdBy,
    writtenBy,
    createdAt,
    updatedAt,
  };
}
