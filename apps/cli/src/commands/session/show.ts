import type { Cli, Report } from '../../cli';
import { openSession } from '../../gateway';
import { sessionJson } from '../../json/sessions';
import { sessionLines } from '../../render/session';

export async function run(cli: Cli, [id]: string[]): Promise<Report> {
  const { session } = await openSession(cli, id);
  return { json: sessionJson(session), lines: sessionLines(session) };
}
