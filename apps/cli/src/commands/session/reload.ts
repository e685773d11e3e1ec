import { required } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { openSession } from '../../gateway';
import { sessionJson } from '../../json/sessions';
import { sessionLines } from '../../render/session';

export async function run(cli: Cli, [id]: string[]): Promise<Report> {
  const { link, session } = await openSession(cli, id);
  const response = await link.call(({ sessions }) => sessions.reloadSession({ sessionId: session.id }));
  const reloaded = required(response.session, 'session');
  return { json: sessionJson(reloaded), lines: sessionLines(reloaded) };
}
