import { ApprovalScope } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import type { AnswerFlags } from '../../program/flags';
import { answerAndFollow } from '../../turn/answer';

interface ApproveFlags extends AnswerFlags {
  readonly session?: boolean;
  readonly always?: boolean;
}

export function run(cli: Cli, [id]: string[], flags: ApproveFlags): Promise<Report> {
  const scope = flags.always
    ? ApprovalScope.ALWAYS
    : flags.session
      ? ApprovalScope.SESSION
      : ApprovalScope.ONCE;
  return answerAndFollow(cli, id, { kind: { $case: 'approve', approve: scope } }, flags);
}
