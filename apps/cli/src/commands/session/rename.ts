import { required } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { openSession } from '../../gateway';
import { sessionJson } from '../../json/sessions';

export async function run(cli: Cli, [id, ...words]: string[]): Promise<Report> {
  const { link, session } = await openSession(cli, id);
  const request = { sessionId: session.id, title: words.join(' ') };
  const renamed = required(
    (await link.call(({ sessions }) => sessions.renameSession(request))).session,
    'session',
  );
  return { json: sessionJson(renamed), lines: [`Its title is "${renamed.title}".`] };
}
