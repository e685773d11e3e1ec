import type { Cli, Report } from '../../cli';
import { UsageError } from '../../failure';
import type { AnswerFlags } from '../../program/flags';
import { readText } from '../../read-input';
import { answerAndFollow } from '../../turn/answer';

export async function run(cli: Cli, [id, ...words]: string[], flags: AnswerFlags): Promise<Report> {
  const text = await readText(words);
  if (text.trim() === '') throw new UsageError('The answer is empty, so nothing was sent.');
  return answerAndFollow(cli, id, { kind: { $case: 'text', text } }, flags);
}
