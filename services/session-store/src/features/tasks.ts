// A profile's to-do list. Each change names the revision that it saw.
import {
  type AddTaskRequest,
  CoppiceError,
  enumName,
  enumValue,
  type GetTaskRequest,
  type InputStatus,
  type ListTasksRequest,
  type ListTasksResponse,
  ProblemCode,
  type RemoveTaskRequest,
  required,
  type SubmitInputRequest,
  Task,
  type TaskRef,
  TaskState,
  type UpdateTaskRequest,
} from '@coppice/protocol';
import { staleTask } from '@coppice/thread';
import type { Store } from '../change/store';
import { violatedConstraint } from '../database/errors';
import { decodeCursor, nextCursorOf } from '../database/paging';
import type { Sql, Statement } from '../database/sql';
import { noSuchSession, readSession } from '../rows/sessions';
import { submitInput } from '../turn/submit';

const MAX_PAGE = 200;
const MAX_SESSIONS = 100;

type TaskRow = Omit<Task, 'state' | 'dueAt'> & { state: string; dueAt: Date | null };

export async function selectTasks(sql: Sql, profile: string, rest: Statement): Promise<Task[]> {
  const rows = await sql<TaskRow[]>`
    select id, number, revision, text, written_by as "writtenBy", state,
      due_at as "dueAt", due_set_by as "dueSetBy", created_by as "createdBy",
      created_at as "createdAt", updated_at as "updatedAt", array(
        select sessions.id::text from sessions where sessions.id = any(session_ids) and deleted_at is null
        order by array_position(session_ids, sessions.id)
      ) as "sessionIds"
    from tasks where profile = ${profile} and ${rest}`;
  return rows.map((row) =>
    Task.create({ ...row, state: enumValue(TaskState, row.state), dueAt: row.dueAt ?? undefined }),
  );
}

export async function getTask({ sql }: Store, { profile, number }: GetTaskRequest): Promise<Task> {
  const [task] = await selectTasks(sql, profile, sql`number = ${number}::bigint`);
  if (task) return task;
  throw new CoppiceError(ProblemCode.NOT_FOUND, `The profile "${profile}" has no task ${number}.`);
}

export async function listTasks(
  { sql }: Pick<Store, 'sql'>,
  request: ListTasksRequest,
): Promise<ListTasksResponse> {
  const limit = Math.min(request.limit || MAX_PAGE, MAX_PAGE);
  const [before] = request.cursor ? decodeCursor(request.cursor, /^\d{1,9}$/) : [];
  const found = await selectTasks(
    sql,
    request.profile,
    sql`
      ${request.includeDone ? sql`true` : sql`state <> 'done'`}
      and ${request.onlyDue ? sql`due_at <= ${new Date()}` : sql`true`}
      and ${before ? sql`number < ${Number(before)}` : sql`true`}
      order by number desc limit ${limit + 1}`,
  );
  return { tasks: found.slice(0, limit), nextCursor: nextCursorOf(found, limit, ({ number }) => number) };
}

export async function addTask(store: Store, request: AddTaskRequest): Promise<Task> {
  const { sql } = store;
  const { profile, taskId: id, text, dueAt } = request;
  const [person, now] = [await personOf(store, request), new Date()];
  const task = {
    id,
    text,
    dueAt,
    dueSetBy: dueAt ? person : '',
    createdBy: person,
    writtenBy: person,
    createdAt: now,
    updatedAt: now,
  };
  await sql.batch([
    sql`insert into profiles (name) values (${profile}) on conflict do nothing`,
    insertTask(sql, profile, Task.create({ ...task, revision: 1, state: TaskState.OPEN })),
  ]);
  return required((await selectTasks(sql, profile, sql`id = ${id}`))[0], 'the task');
}

/** Does nothing if the profile has that id. The task keeps its number unless the profile has got that far. */
export function insertTask(sql: Sql, profile: string, task: Task): Statement {
  return sql`
    with counted as (
      update profiles set last_task_number = greatest(last_task_number + 1, ${task.number})
      where name = ${profile} and not exists (select from tasks where profile = ${profile} and id = ${task.id})
      returning name, last_task_number
    )
    insert into tasks (
      profile, number, id, revision, text, state, due_at, due_set_by, session_ids, created_by, created_at, updated_at,
      written_by
    )
    select name, last_task_number, ${task.id}::uuid, ${task.revision}::integer, ${task.text}, ${enumName(TaskState, task.state)},
      ${task.dueAt ?? null}::timestamptz, ${task.dueSetBy}, ${task.sessionIds}::uuid[], ${task.createdBy},
      ${task.createdAt ?? null}::timestamptz, ${task.updatedAt ?? null}::timestamptz, ${task.writtenBy}
    from counted on conflict do nothing`;
}

export async function updateTask(store: Store, request: UpdateTaskRequest): Promise<Task> {
  const { sql } = store;
  const { profile, due, sessionId } = request;
  const { number, revision } = required(request.task, 'the task');
  const person = await personOf(store, request);
  const before = await getTask(store, { profile, number });
  const [text, state] = [request.text ?? before.text, request.state || before.state];
  const dueAt = due ? (due.$case === 'dueAt' ? due.dueAt : undefined) : before.dueAt;
  const isDueSame = dueAt?.getTime() === before.dueAt?.getTime();
  const joins = sessionId !== '' && request.state > TaskState.OPEN && !before.sessionIds.includes(sessionId);
  if (text === before.text && state === before.state && isDueSame && !joins) return before;
  if (revision !== before.revision) throw staleTask(before);
  const changed = await sql`
    update tasks
    set revision = revision + 1, updated_at = ${new Date()}, text = ${text}, state = ${enumName(TaskState, state)},
        due_at = ${dueAt ?? null}, due_set_by = ${isDueSame ? before.dueSetBy : dueAt ? person : ''},
        written_by = ${text === before.text ? before.writtenBy : person},
        told_channels = case when ${isDueSame} then told_channels else '{}' end,
        session_ids = ${joins ? withSession(sql, sessionId) : sql`session_ids`}
    where profile = ${profile} and number = ${number} and revision = ${revision} returning 1`;
  // Another change came first, and may have been the same.
  return changed.length > 0 ? getTask(store, { profile, number }) : updateTask(store, request);
}

export async function removeTask(store: Store, { profile, task }: RemoveTaskRequest): Promise<void> {
  const { number, revision } = required(task, 'the task');
  const removed = await store.sql`
    delete from tasks where profile = ${profile} and number = ${number}::bigint and revision = ${revision}::bigint returning 1`;
  if (removed.length === 0) throw staleTask(await getTask(store, { profile, number }));
}

/** The session, its prompt and the task's change are one commit. */
export async function submitForTask(
  store: Store,
  request: SubmitInputRequest,
  { number, revision }: TaskRef,
): Promise<InputStatus> {
  const { sql } = store;
  const { profile } = required(request.newSession, 'the new session');
  const start = (now: Date): Statement => sql`
    update tasks
    set revision = case when revision = ${revision} then revision + 1 end, updated_at = ${now}, state = 'started',
        session_ids = ${withSession(sql, request.sessionId)}
    where profile = ${profile} and number = ${number}`;
  try {
    return await submitInput(store, request, { onAdmit: (change) => change.write(start(change.now)) });
  } catch (error) {
    if (violatedConstraint(error) !== 'tasks_change_is_current') throw error;
    throw staleTask(await getTask(store, { profile, number }));
  }
}

function withSession(sql: Sql, sessionId: string): Statement {
  return sql`session_ids[cardinality(session_ids) - ${MAX_SESSIONS - 2}::integer:] || ${sessionId}::uuid`;
}

/** An agent acts for the person who began its run. */
async function personOf(
  store: Store,
  { profile, sessionId }: { profile: string; sessionId: string },
): Promise<string> {
  if (!sessionId) return store.caller.person;
  const session = required((await readSession(store, sessionId)).stored.session, 'the session');
  if (session.profile !== profile) throw noSuchSession(sessionId);
  return store.caller.person || session.activeRun?.startedBy || session.createdBy;
}
