import type { Cli, Report } from '../../cli';
import type { AnswerFlags } from '../../program/flags';
import { readText } from '../../read-input';
import { answerAndFollow } from '../../turn/answer';

export async function run(cli: Cli, [id, ...words]: string[], flags: AnswerFlags): Promise<Report> {
  return answerAndFollow(cli, id, { kind: { $case: 'deny', deny: await readText(words) } }, flags);
}
