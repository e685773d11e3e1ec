import { newId, promptOf } from '@coppice/client/browser';
import {
  describeError,
  hasProblem,
  InputState,
  ProblemCode,
  type Session,
  type UserMessage,
} from '@coppice/protocol';
import { handleOf, link } from '../gateway/link';
import type { Cell } from '../state/cell';
import { unsent } from '../state/stored';
import { notify } from '../ui/notice';
import { addToDraft, unattendedOf } from './draft';

/** A message that has left the composer, and that the gateway isn't known to have. */
export interface Outgoing {
  readonly submissionId: string;
  readonly message: UserMessage;
  readonly sentAtMs: number;
  readonly unattended?: boolean;
  /** Its text with a `/name` expanded, which must be the same at each try. */
  readonly expanded?: string;
  /** It is back in the composer, and stays here until the gateway is known not to hold it. */
  readonly isTakenBack?: boolean;
}

const NOTHING: readonly Outgoing[] = [];
/** A message that a closed page left longer ago than this may no longer be wanted. */
const STALE_MS = 10 * 60_000;
/** For each session, the last of the sends and commands that this page has under way. */
const lastTasks = new Map<string, Promise<void>>();

export function outboxOf(sessionId: string): Cell<readonly Outgoing[]> {
  return unsent('sending', sessionId, NOTHING);
}

/** A `/name` at its start is expanded, unless `isVerbatim`. */
export function sendMessage(session: Session, message: UserMessage, { isVerbatim = false } = {}): void {
  const outbox = outboxOf(session.id);
  const submissionId = newId();
  const expanded = isVerbatim ? message.text : undefined;
  const unattended = unattendedOf(session.id).get();
  outbox.set([...outbox.get(), { submissionId, message, expanded, unattended, sentAtMs: Date.now() }]);
  inOrder(session.id, () => sendThrough(session, submissionId));
}

/** Runs a task once the session's earlier ones have ended, so that messages and commands keep the order typed. */
export function inOrder(sessionId: string, task: () => Promise<void>): void {
  const done = (lastTasks.get(sessionId) ?? Promise.resolve())
    .then(task)
    .catch(notify)
    .finally(() => {
      if (lastTasks.get(sessionId) === done) lastTasks.delete(sessionId);
    });
  lastTasks.set(sessionId, done);
}

/** Goes on with what an earlier page left. */
export function resumeSending(session: Session): void {
  if (lastTasks.has(session.id)) return;
  const stale = outboxOf(session.id)
    .get()
    .filter(({ sentAtMs }) => Date.now() - sentAtMs > STALE_MS);
  for (const { submissionId } of stale.toReversed()) takeBack(session.id, submissionId);
  const last = outboxOf(session.id).get().at(-1);
  if (last) inOrder(session.id, () => sendThrough(session, last.submissionId));
}

export function takeBack(sessionId: string, submissionId: string): void {
  const outgoing = find(sessionId, submissionId);
  if (!outgoing || outgoing.isTakenBack) return;
  change(sessionId, submissionId, { isTakenBack: true });
  addToDraft(sessionId, outgoing.message);
}

/** Returns every unsent message to the composer. After a failure, they may depend on what failed. */
export function takeBackAll(sessionId: string): void {
  for (const { submissionId } of outboxOf(sessionId).get().toReversed()) takeBack(sessionId, submissionId);
}

/** Sends the outbox in order, up to and including one message. Another tab may do the same, under the same ids. */
async function sendThrough(session: Session, lastId: string): Promise<void> {
  const outbox = outboxOf(session.id);
  for (let [next] = outbox.get(); next && find(session.id, lastId); [next] = outbox.get()) {
    const { submissionId } = next;
    try {
      await sendUnlessTakenBack(session, submissionId);
      if (find(session.id, submissionId)?.isTakenBack) await withdraw(session.id, submissionId);
    } catch (error) {
      takeBackAll(session.id);
      notify(`${describeError(error)} Your message is back in the composer.`);
    }
    const rest = outbox.get().filter((other) => other.submissionId !== submissionId);
    outbox.set(rest.length > 0 ? rest : NOTHING);
  }
}

/** Stops trying as soon as the message is taken back, or is sent by another tab. */
async function sendUnlessTakenBack(session: Session, id: string): Promise<void> {
  const outgoing = find(session.id, id);
  if (!outgoing || outgoing.isTakenBack) return;
  const unwanted = new AbortController();
  const { signal } = unwanted;
  const unsubscribe = outboxOf(session.id).subscribe(() => {
    const now = find(session.id, id);
    if (!now || now.isTakenBack) unwanted.abort();
  });
  try {
    const text =
      outgoing.expanded ?? (await promptOf(link, session, outgoing.message.text, { warn: notify, signal }));
    change(session.id, id, { expanded: text });
    const { message, unattended } = outgoing;
    if (!signal.aborted) await handleOf(session.id).send({ ...message, text }, { id, unattended, signal });
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    unsubscribe();
  }
}

/** A try whose answer was lost may have stored the message all the same. */
async function withdraw(sessionId: string, id: string): Promise<void> {
  try {
    const { input } = await handleOf(sessionId).queue.takeBack(id);
    if (input?.state === InputState.DELIVERED)
      notify('The message that is back in the composer had already reached the agent.');
  } catch (error) {
    if (!hasProblem(error, ProblemCode.NOT_FOUND)) throw error;
  }
}

function find(sessionId: string, id: string): Outgoing | undefined {
  return outboxOf(sessionId)
    .get()
    .find(({ submissionId }) => submissionId === id);
}

function change(sessionId: string, id: string, changes: Partial<Outgoing>): void {
  const outbox = outboxOf(sessionId);
  outbox.set(outbox.get().map((one) => (one.submissionId === id ? { ...one, ...changes } : one)));
}
