import { MAX_BUS_MESSAGE_BYTES } from '@coppice/bus';
import {
  CoppiceError,
  describeError,
  ProblemCode,
  required,
  RewindReply,
  type RewindRequest,
  type Session,
  toProblem,
} from '@coppice/protocol';
import type { Runner } from '../runner';
import { readWholeBlob } from '../session/blobs';
import { checkDirectory } from '../session/directory';
import { examineFile, type Finding, type Restoration } from './examine-file';

const MAX_DIFF_BYTES = 400 * 1024;
/** What the reply keeps free for files that turn out not to be writable. */
const FAILURE_BYTES = 100;

export function answerRewind(runner: Runner, request: RewindRequest): Promise<RewindReply> {
  return rewindFiles(runner, request).catch((error: unknown) =>
    RewindReply.create({ problem: toProblem(error) }),
  );
}

/**
 * What each file holds now is stored, and the rewind recorded, before any file is written. So a rewind that is cut
 * off loses nothing, and asking again finishes it.
 */
async function rewindFiles(runner: Runner, request: RewindRequest): Promise<RewindReply> {
  const { sessionId, entryId, keepSummary } = request;
  const { leafId, fromId, lastEntryId, ...plan } = await runner.store.planRewind({
    sessionId,
    entryId,
    keepSummary,
  });
  const session = required(plan.session, 'the session');
  await checkDirectory(session.cwd);

  const findings: Finding[] = [];
  let diffBytes = 0;
  for (const trail of plan.files) {
    const finding = await examineFile(runner, session, trail, request);
    if (!finding) continue;
    const { report } = finding;
    if (diffBytes + Buffer.byteLength(report.diff) > MAX_DIFF_BYTES) report.diff = '';
    diffBytes += Buffer.byteLength(report.diff);
    findings.push(finding);
  }
  const files = findings.map(({ report }) => report).sort((one, other) => (one.path < other.path ? -1 : 1));
  const reply = { problem: undefined, files, undoEntryId: 0 };
  if (RewindReply.encode(reply).finish().length + files.length * FAILURE_BYTES > MAX_BUS_MESSAGE_BYTES)
    throw new CoppiceError(
      ProblemCode.LIMIT_EXCEEDED,
      'Too many files have changed since then. Go back in steps.',
    );
  if (!request.apply) return reply;

  const fileChanges = findings.flatMap(({ restoration }) => restoration?.change ?? []);
  const recorded = await runner.store.recordRewind({ sessionId, leafId, fromId, lastEntryId, fileChanges });
  for (const { report, restoration } of findings) {
    if (!restoration) continue;
    await restore(runner, session, restoration).catch((error: unknown) => {
      report.leftAlone = describeError(error).slice(0, FAILURE_BYTES).toWellFormed();
    });
  }
  return { ...reply, undoEntryId: recorded.entryId };
}

async function restore(runner: Runner, session: Session, { file, change, mode }: Restoration): Promise<void> {
  const wanted = change.after && { content: await readWholeBlob(runner, session, change.after), mode };
  await file.replace(change.before?.sha256 ?? '', wanted);
}
