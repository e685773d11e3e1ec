import type { Cli, Report } from '../../cli';
import { openSession } from '../../gateway';
import { sessionJson } from '../../json/sessions';
import { sessionLines } from '../../render/session';

export async function run(cli: Cli, [id]: string[]): Promise<Report> {
  const { link, session } = await openSession(cli, id);
  const rollout = await link.call(({ exports }) => exports.getRollout({ sessionId: session.id }));
  return {
    json: { ...sessionJson(session), rolloutPath: rollout.path },
    lines: sessionLines(session, rollout),
  };
}
