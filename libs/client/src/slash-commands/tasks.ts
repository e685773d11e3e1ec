import { NewSession, required, type Task, TaskState } from '@coppice/protocol';
import { projectOfSession, taskText } from '@coppice/thread';
import { shortId } from '@coppice/thread/words';
import { parseDueTime, TaskList } from '../tasks';
import { type ClientWith, invalid } from './client';
import { parseWorktreeArgument } from './files';

const USAGE =
  'Write one of: /tasks · /tasks add TEXT [--due TIME] · /tasks start N [--worktree] · /tasks done N · ' +
  '/tasks reopen N · /tasks edit N TEXT · /tasks due N TIME · /tasks remove N';

export async function tasks(client: ClientWith<'resume'>, typed: string): Promise<void> {
  const list = new TaskList(client.link, client.target.profile);
  const [word, rest] = firstWord(typed);
  const action = word.toLowerCase();
  const show = (task: Task): string => taskText(task, new Date());
  if (action === '' || action === 'list') {
    const lines = (await list.all()).map((task) => `- ${show(task)}`);
    return client.say(lines.join('\n') || 'Nothing is to do. /tasks add TEXT adds a task.');
  }
  if (rest === '') throw invalid(USAGE);
  if (action === 'add') {
    const [, text = rest, due] = /^(.*\S)\s+--due\s+([^\n]+)$/s.exec(rest) ?? [];
    return client.say(`Added ${show(await list.add(text, due === undefined ? due : parseDueTime(due)))}`);
  }

  const [number, more] = firstWord(rest);
  const read = (): Promise<Task> => list.get(number);
  if (action === 'start') return start(client, list, number, more);
  if (action === 'edit' && more) return client.say(show(await list.update(await read(), { text: more })));
  if (action === 'due' && more)
    return client.say(show(await list.update(await read(), { dueAt: parseDueTime(more) })));
  if (more !== '' || !['done', 'reopen', 'remove'].includes(action)) throw invalid(USAGE);
  const task = await read();
  if (action === 'remove') return list.remove(task).then(() => client.say(`Removed ${show(task)}`));
  await client.say(
    show(await list.update(task, { state: action === 'done' ? TaskState.DONE : TaskState.OPEN })),
  );
}

/** It works where this session does, with its model and its approval mode. */
async function start(
  client: ClientWith<'resume'>,
  list: TaskList,
  number: string,
  typed: string,
): Promise<void> {
  const { target, ui, limits } = client;
  const [flag = '', revision] = /--revision\s+(\d{1,9})/.exec(typed) ?? [];
  const { worktree, rest } = parseWorktreeArgument(typed.replace(flag, '').trim());
  if (rest !== '') throw invalid(USAGE);
  const task = await list.getToStart(number, revision === undefined ? undefined : Number(revision));
  const { session, upcoming, selection } = target;
  const settings = session
    ? { model: selection?.model, effort: selection?.effort, approvalMode: session.approvalMode }
    : upcoming?.settings;
  const wanted = NewSession.create({
    host: target.host,
    cwd: session ? projectOfSession(session) : target.cwd,
    settings,
    worktree,
  });
  const { id } = required((await list.start(task, wanted, limits)).session, 'the session');
  return ui.resume ? ui.resume(id) : client.say(`The session ${shortId(id)} has begun on #${task.number}.`);
}

function firstWord(text: string): [word: string, rest: string] {
  const [, word = '', rest = ''] = /^(\S*)\s*(.*)$/s.exec(text.trim()) ?? [];
  return [word, rest];
}
