import { required } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { parseEntry } from '../../entry-argument';
import { openSession } from '../../gateway';
import { returnedMessageJson } from '../../json/messages';
import { sessionJson } from '../../json/sessions';
import { returnedLines } from '../../returned-inputs';

export async function run(cli: Cli, [id, entry]: string[]): Promise<Report> {
  const entryId = parseEntry(entry, 'start');
  const { link, session } = await openSession(cli, id);
  const response = await link.call(({ tree }) => tree.navigate({ sessionId: session.id, entryId }));
  const moved = required(response.session, 'session');
  const where = moved.leafId === 0 ? 'the start' : `entry ${moved.leafId}`;
  return {
    json: { ...sessionJson(moved), ...returnedMessageJson(response.message) },
    lines: response.message ? returnedLines([response]) : [],
    notes: cli.format === 'text' ? [`The next prompt goes on from ${where}.`] : [],
  };
}
