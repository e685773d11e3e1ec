import { isAbsolute } from 'node:path';
import { FileAction, type FileDiff } from '@coppice/protocol';
import { masksIn } from '@coppice/tools/masker';

/** The one remark that is about who made a change, and not about what its diff lacks. */
const DOUBT = /so perhaps not by the agent$/;
const CUT_SHORT = /^\[The diff goes on /m;

/** Why applying a file's patch wouldn't give the file as the session left it. Empty if it would. */
export function patchGaps({ path, action, diff, remarks, mayHoldSecret }: FileDiff): string[] {
  const isNewOrGone = action === FileAction.CREATE || action === FileAction.DELETE;
  return [
    ...remarks.filter((remark) => !DOUBT.test(remark)),
    isNewOrGone && !remarks.includes('binary') && !/^@@ /m.test(diff) && 'empty file',
    CUT_SHORT.test(diff) && 'its diff is cut short',
    mayHoldSecret && masksIn(diff).length > 0 && 'secrets are masked',
    isAbsolute(path) && "outside the session's directory",
  ].filter((gap) => gap !== false);
}
