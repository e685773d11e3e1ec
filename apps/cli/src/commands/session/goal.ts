import { required } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { UsageError } from '../../failure';
import { openSession } from '../../gateway';
import { type GoalChange, goalChangeNamed, goalText } from '../../goal';
import { goalJson } from '../../json/sessions';
import { readText } from '../../read-input';

export async function run(cli: Cli, [id, action = 'status', ...words]: string[]): Promise<Report> {
  const change = await changeOf(action.toLowerCase(), words);
  const { link, session } = await openSession(cli, id);
  const changed =
    change && (await link.call(({ sessions }) => sessions.changeGoal({ sessionId: session.id, change })));
  const { goal } = changed ? required(changed.session, 'session') : session;
  return {
    json: { sessionId: session.id, goal: goalJson(goal) },
    lines: [goalText(goal)],
  };
}

async function changeOf(action: string, words: string[]): Promise<GoalChange | undefined> {
  if (action === 'set') {
    const text = await readText(words);
    if (text.trim() === '') throw new UsageError('The goal is empty. To remove one, use `clear`.');
    return { $case: 'text', text };
  }
  if (words.length === 0) {
    if (action === 'status') return undefined;
    const change = goalChangeNamed(action);
    if (change) return change;
  }
  throw new UsageError('Use `set TEXT`, `status`, `pause`, `resume` or `clear`.');
}
