import {
  type ArchiveReport,
  type GcReport,
  required,
  type RunGcRequest,
  type SweepReport,
} from '@coppice/protocol';
import type { Cli, Report } from '../cli';
import { openGateway } from '../gateway';
import { fields } from '../render/table';
import { plural, size } from '../render/words';
import type { Line } from '../screen/screen';

export async function run(cli: Cli, _args: string[], flags: Partial<RunGcRequest>): Promise<Report> {
  const link = await openGateway(cli);
  const report = required((await link.call(({ admin }) => admin.runGc(flags))).report, 'report');
  const { apply, writeGraceMinutes, writeGraceRaised, entries, blobs, sideThreads, archive, wal } = report;
  const errors = archive?.errors ?? [];
  const isDryText = !apply && cli.format === 'text';
  return {
    json: {
      apply,
      writeGraceMinutes,
      writeGraceRaised,
      entries,
      blobs,
      sideThreads,
      archive,
      wal,
      worktrees: report.worktrees,
    },
    lines: reportLines(report),
    notes: [
      ...errors.map((error) => `A profile was passed by for archiving. ${error}`),
      ...(cli.format === 'text'
        ? (report.worktrees?.kept ?? []).map((why) => `A worktree stays: ${why}`)
        : []),
      ...(isDryText ? ['This was a dry run. Add --apply to do it.'] : []),
    ],
    exitCode: errors.length > 0 ? 1 : 0,
  };
}

function reportLines({ apply, ...report }: GcReport): Line[] {
  const { walBytes, databaseBytes, wouldCheckpoint, checkpointed, vacuumed } = required(report.wal, 'wal');
  const worktrees = report.worktrees?.removed.length ?? 0;
  const planned = wouldCheckpoint ? 'due' : 'not needed';
  const swept = ({ wouldDelete, bytes, deleted }: SweepReport): string =>
    `${wouldDelete} unused (${size(bytes)})${apply ? `, ${deleted} deleted` : ''}`;
  const abandoned = ({ wouldDelete, deleted }: SweepReport): string =>
    `${wouldDelete} left behind${apply ? `, ${deleted} deleted` : ''}`;
  const cold = ({ wouldArchive, scanned, archived }: ArchiveReport): string =>
    `${wouldArchive} cold of ${scanned}${apply ? `, ${archived} archived` : ''}`;
  const kept = (archive: ArchiveReport): string =>
    `${archive.skippedActive} active, ${archive.keptNewestGlobal} newest, ` +
    `${archive.keptNewestPerCwd} newest in their directory, ${archive.keptRecent} not cold yet`;
  return fields({
    'Write grace':
      plural(report.writeGraceMinutes, 'minute') + (report.writeGraceRaised ? ', raised to the minimum' : ''),
    Entries: report.entries && swept(report.entries),
    Blobs: report.blobs && swept(report.blobs),
    'Side threads': report.sideThreads?.wouldDelete ? abandoned(report.sideThreads) : undefined,
    Worktrees:
      worktrees > 0 ? `${worktrees} unused${apply ? ' and removed' : ''}; their branches stay` : undefined,
    Sessions: report.archive && cold(report.archive),
    Kept: report.archive && kept(report.archive),
    Database: size(databaseBytes),
    Log: `${size(walBytes)} since the last checkpoint`,
    Checkpoint: checkpointed ? 'done' : apply && wouldCheckpoint ? 'not done' : planned,
    Vacuum: vacuumed ? 'done' : undefined,
  });
}
