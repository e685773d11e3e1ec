import { contextEntries } from '@coppice/client';
import type { Entry } from '@coppice/protocol';
import { liveEntries } from '@coppice/thread';
import type { Cli, Report } from '../../cli';
import { openSession } from '../../gateway';
import { entryJson } from '../../json/events';
import { Transcript } from '../../render/transcript';

export async function run(cli: Cli, [id]: string[]): Promise<Report> {
  const { link, session } = await openSession(cli, id);
  const transcript = Transcript.onStdout(cli.screen);
  const path: Entry[] = [];
  for await (const entry of contextEntries(link, session.id)) path.push(entry);
  const entries = liveEntries(path);
  if (cli.format === 'text') for (const entry of entries) transcript.entry(entry);
  return { json: { sessionId: session.id, entries: entries.map(entryJson) } };
}
