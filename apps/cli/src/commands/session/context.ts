import { contextEntries } from '@coppice/client';
import type { Cli, Report } from '../../cli';
import { openSession } from '../../gateway';
import { entryJson } from '../../json/events';
import { Transcript } from '../../render/transcript';

export async function run(cli: Cli, [id]: string[]): Promise<Report> {
  const { link, session } = await openSession(cli, id);
  const transcript = Transcript.onStdout(cli.screen);
  const entries: object[] = [];
  for await (const entry of contextEntries(link, session.id)) {
    if (cli.format === 'text') transcript.entry(entry);
    else entries.push(entryJson(entry));
  }
  return { json: { sessionId: session.id, entries } };
}
