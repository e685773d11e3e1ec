import type { ChangeGoalRequest, Goal } from '@coppice/protocol';

export type GoalChange = NonNullable<ChangeGoalRequest['change']>;

export function goalChangeNamed(action: string): GoalChange | undefined {
  if (action === 'clear') return { $case: 'text', text: '' };
  return action === 'pause' || action === 'resume'
    ? { $case: 'paused', paused: action === 'pause' }
    : undefined;
}

export function goalText(goal: Goal | undefined): string {
  return goal ? `${goal.paused ? 'Paused' : 'Active'}: ${goal.text}` : 'No goal.';
}
