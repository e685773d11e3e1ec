import { CoppiceError, type Entry, ProblemCode, required, SettingsChange } from '@coppice/protocol';
import { NO_CHANGES, reviewPrompt } from '@coppice/thread';
import type { Link } from './link';
import { SessionHandle } from './session-handle';
import { ACTIVE_THREAD, type ForkScope } from './session-tree';

/** One more than a review lists, so that it can say that there are more. */
const MAX_FILES = 201;
const FIRST_ENTRIES = 20;

export interface ReviewOptions {
  /** What to look at above all. */
  readonly focus?: string;
  /** Only the changes of the turn that has this entry. */
  readonly turnEntryId?: number;
  /** Unset: the session's. */
  readonly model?: string;
  /** Stops the reviewer. */
  readonly signal?: AbortSignal;
}

/** Has a fresh agent look a session's changes over, and returns its findings, in Markdown. */
export async function reviewChanges(
  link: Link,
  sessionId: string,
  options: ReviewOptions = {},
): Promise<string> {
  return finishReview(link, await startReview(link, sessionId, options), options.signal);
}

/**
 * Returns the id of the reviewer: a side thread with none of the conversation, which can only read. It goes on without
 * this client, and any client can pass the id to `finishReview`.
 */
export async function startReview(
  link: Link,
  sessionId: string,
  { focus, turnEntryId, model, signal }: ReviewOptions,
): Promise<string> {
  const source = new SessionHandle(link, sessionId);
  const { items: files } = await source.changes.files({ turnEntryId }).take(MAX_FILES);
  if (files.length === 0)
    throw new CoppiceError(ProblemCode.CONFLICT, `${NO_CHANGES} So there is nothing to review.`);
  const start = await source.tree.threadPage({ afterId: 0, limit: FIRST_ENTRIES }, signal);
  const { selection, worktree } = required(start.session, 'the session');
  const first = start.entries.find(promptText);
  const prompts = taskOf(first, await source.context(), turnEntryId || worktree?.startEntryId);
  const scope: ForkScope = first ? { $case: 'beforeEntryId', beforeEntryId: first.id } : ACTIVE_THREAD;
  const { session } = await source.tree.fork({ scope, side: true, temporary: true });
  const reviewer = new SessionHandle(link, session.id);
  try {
    // The fork has the selection that the session began with.
    const settings = SettingsChange.create(model ? { model } : { model: selection?.model || undefined });
    const message = { text: reviewPrompt({ prompts, files, focus }), attachments: [] };
    await reviewer.send(message, { id: reviewer.id, settings, unattended: true, signal });
    return reviewer.id;
  } catch (error) {
    await deleteReviewer(reviewer);
    throw error;
  }
}

/** Waits for the findings, and deletes the reviewer. The signal stops it. */
export async function finishReview(link: Link, reviewerId: string, signal?: AbortSignal): Promise<string> {
  const reviewer = new SessionHandle(link, reviewerId);
  try {
    const started = await reviewer.status({ id: reviewerId });
    const { run, answer } = await reviewer.wait(started, signal).catch(async (error: unknown) => {
      if (signal?.aborted) await reviewer.withdraw(started);
      throw error;
    });
    if (run?.problem) throw CoppiceError.from(run.problem);
    return answer;
  } finally {
    await deleteReviewer(reviewer);
  }
}

/** It is temporary, so gc deletes one that is left. */
function deleteReviewer(reviewer: SessionHandle): Promise<void> {
  return reviewer.delete().catch(() => undefined);
}

/** The prompts that led to the changes. A compaction may have taken the first one out of the context. */
function taskOf(first: Entry | undefined, context: readonly Entry[], fromId = 0): string[] {
  const all = [...(first ? [first] : []), ...context.filter((entry) => entry.id !== first?.id)].filter(
    promptText,
  );
  const own = all.filter(({ id }) => id >= fromId);
  return (own.length > 0 ? own : all).map(promptText);
}

function promptText({ body }: Entry): string {
  return body?.kind?.$case === 'userMessage' ? body.kind.userMessage.text : '';
}
