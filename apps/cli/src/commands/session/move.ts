import { sessionDirectory } from '@coppice/client';
import { required } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { UsageError } from '../../failure';
import { openSession } from '../../gateway';
import { sessionJson } from '../../json/sessions';

export async function run(cli: Cli, [id, directory]: string[]): Promise<Report> {
  if (!directory) throw new UsageError('The directory is empty. For this one, give a dot.');
  const { link, session } = await openSession(cli, id);
  const request = { sessionId: session.id, cwd: await sessionDirectory(directory) };
  const moved = required(
    (await link.call(({ sessions }) => sessions.moveSession(request))).session,
    'session',
  );
  return { json: sessionJson(moved), lines: [`It works in ${moved.cwd}.`] };
}
