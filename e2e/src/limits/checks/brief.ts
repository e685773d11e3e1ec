import assert from 'node:assert/strict';
import { LIMITS } from '@coppice/protocol';
import { assertSame, filled, type Trial } from '../trial';

export async function checkBriefAndTask(trial: Trial): Promise<void> {
  const lastRequest = (): string => JSON.stringify(trial.model.lastRequest?.body);
  const cwd = ['--cwd', trial.newDirectory()];

  const [brief, longBrief] = [filled('語', LIMITS.goalBytes), filled('語', LIMITS.goalBytes + 1)];
  await trial.isRefused('16384 bytes', ['resident', 'add', 'watcher', longBrief, ...cwd]);
  await trial.succeeds(['resident', 'add', 'watcher', brief, ...cwd]);
  await trial.isRefused('16384 bytes', ['resident', 'set', 'watcher', longBrief]);
  const { sessionId } = await trial.succeeds(['resident', 'wake', 'watcher']);
  assert.ok(lastRequest().includes(brief), "The model didn't get the whole brief.");
  await trial.goesOn(String(sessionId));

  const [text, longText] = [filled('字', LIMITS.taskBytes), filled('字', LIMITS.taskBytes + 1)];
  await trial.isRefused('16384 bytes', ['tasks', 'add', longText]);
  await trial.succeeds(['tasks', 'add', text]);
  await trial.isRefused('16384 bytes', ['tasks', 'edit', '1', longText]);
  assertSame(String((await trial.succeeds(['tasks', 'show', '1']))['text']), text);
  await trial.succeeds(['tasks', 'start', '1', ...cwd]);
  assert.ok(lastRequest().includes(text), "The model didn't get the whole task.");
}

export async function checkSchedule(trial: Trial): Promise<void> {
  const add = (bytes: number): string[] => [
    'schedule',
    'add',
    'yearly',
    '--cron',
    '@yearly',
    filled('語', bytes),
  ];
  await trial.isRefused('65536 bytes', add(64 * 1024 + 1));
  await trial.succeeds(add(64 * 1024));
}
