import { required } from '@coppice/protocol';
import type { Cli, Report } from '../cli';
import { openGateway } from '../gateway';
import { fields } from '../render/table';
import { size } from '../render/words';

export async function run(
  cli: Cli,
  _args: string[],
  { apply = false }: { apply?: boolean },
): Promise<Report> {
  const link = await openGateway(cli);
  const { report } = await link.call(({ admin }) => admin.runGc({ apply }));
  const { walBytes, databaseBytes, wouldCheckpoint, checkpointed, vacuumed } = required(report?.wal, 'wal');
  const planned = wouldCheckpoint ? 'due' : 'not needed';
  return {
    json: { apply, wal: { walBytes, databaseBytes, wouldCheckpoint, checkpointed, vacuumed } },
    lines: fields({
      Database: size(databaseBytes),
      Log: `${size(walBytes)} since the last checkpoint`,
      Checkpoint: checkpointed ? 'done' : apply && wouldCheckpoint ? 'not done' : planned,
      Vacuum: vacuumed ? 'done' : undefined,
    }),
    notes: apply || cli.format !== 'text' ? [] : ['This was a dry run. Add --apply to do it.'],
  };
}
