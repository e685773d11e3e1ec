import { randomUUID } from 'node:crypto';
import { statusOfRun } from '@coppice/client';
import { required } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { parseEntry } from '../../entry-argument';
import { openSession } from '../../gateway';
import { returnedMessageJson } from '../../json/messages';
import { sessionJson } from '../../json/sessions';
import { returnedLines } from '../../returned-inputs';
import { followTurn } from '../../turn/follow';

export async function run(
  cli: Cli,
  [id, entry]: string[],
  { summarize }: { summarize?: string | true },
): Promise<Report> {
  const entryId = parseEntry(entry, 'start');
  const { link, session } = await openSession(cli, id);
  const sessionId = session.id;
  const summary = summarize !== undefined && {
    summarize: true,
    focus: summarize === true ? '' : summarize,
    runId: randomUUID(),
    environment: link.environment,
  };
  const response = await link.call(({ tree }) => tree.navigate({ sessionId, entryId, ...summary }));
  let moved = required(response.session, 'session');
  if (response.run) {
    const report = await followTurn(cli, link, statusOfRun(response.run, moved), {
      wait: true,
      abortOnExit: true,
    });
    if (report.exitCode) return report;
    moved = required(
      (await link.call(({ sessions }) => sessions.getSession({ sessionId }))).session,
      'session',
    );
  }
  const where = moved.leafId === 0 ? 'the start' : `entry ${moved.leafId}`;
  return {
    json: { ...sessionJson(moved), ...returnedMessageJson(response.message) },
    lines: response.message ? returnedLines([response]) : [],
    notes: cli.format === 'text' ? [`The next prompt goes on from ${where}.`] : [],
  };
}
