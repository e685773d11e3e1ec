import { type GcReport, required, type RunGcRequest, type SweepReport } from '@coppice/protocol';
import type { Cli, Report } from '../cli';
import { openGateway } from '../gateway';
import { fields } from '../render/table';
import { plural, size } from '../render/words';
import type { Line } from '../screen/screen';

export async function run(cli: Cli, _args: string[], flags: Partial<RunGcRequest>): Promise<Report> {
  const link = await openGateway(cli);
  const report = required((await link.call(({ admin }) => admin.runGc(flags))).report, 'report');
  const { apply, writeGraceMinutes, writeGraceRaised, entries, blobs, wal } = report;
  return {
    json: { apply, writeGraceMinutes, writeGraceRaised, entries, blobs, wal },
    lines: reportLines(report),
    notes: apply || cli.format !== 'text' ? [] : ['This was a dry run. Add --apply to do it.'],
  };
}

function reportLines({ apply, ...report }: GcReport): Line[] {
  const { walBytes, databaseBytes, wouldCheckpoint, checkpointed, vacuumed } = required(report.wal, 'wal');
  const planned = wouldCheckpoint ? 'due' : 'not needed';
  const swept = ({ wouldDelete, bytes, deleted }: SweepReport): string =>
    `${wouldDelete} unused (${size(bytes)})${apply ? `, ${deleted} deleted` : ''}`;
  return fields({
    'Write grace':
      plural(report.writeGraceMinutes, 'minute') + (report.writeGraceRaised ? ', raised to the minimum' : ''),
    Entries: report.entries && swept(report.entries),
    Blobs: report.blobs && swept(report.blobs),
    Database: size(databaseBytes),
    Log: `${size(walBytes)} since the last checkpoint`,
    Checkpoint: checkpointed ? 'done' : apply && wouldCheckpoint ? 'not done' : planned,
    Vacuum: vacuumed ? 'done' : undefined,
  });
}
