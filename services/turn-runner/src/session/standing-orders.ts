import { type Session, SessionKind } from '@coppice/protocol';

const PLANNING = `# Plan mode

The user wants a plan before any change, so you have only tools that look. Investigate until you know what must be done, and ask about what is theirs to decide. Then end your reply with the whole plan, in Markdown, between <proposed_plan> and </proposed_plan>. If they comment on it, propose it again, whole.`;

const SIDE = `# Side conversation

The latest messages are an aside to the work above, which goes on elsewhere: a call without a result may still be running there. Answer them briefly, and don't take that work up. You can look at files, but not change them.`;

const SPAWNED = `# Delegated task

Another agent gave you this task, and sees only your final reply. Put all that it needs there.`;

/** A side thread inherits the mode, but no plan of its own could be carried out. */
export function isPlanning({ kind, selection }: Session): boolean {
  return kind !== SessionKind.SIDE && selection?.planning === true;
}

/** What follows the instructions in every request. It is outside the history, so no compaction loses it. */
export function standingOrders(session: Session): string[] {
  const { kind, goal } = session;
  return [
    kind === SessionKind.SPAWNED ? SPAWNED : '',
    kind === SessionKind.SIDE ? SIDE : '',
    isPlanning(session) ? PLANNING : '',
    goal?.text && !goal.paused ? `# The user's goal for this session\n\n${goal.text}` : '',
  ].filter(Boolean);
}
