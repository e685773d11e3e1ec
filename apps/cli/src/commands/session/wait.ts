import type { Cli, Report } from '../../cli';
import { EXIT } from '../../failure';
import { findSessionByArgument, openGateway } from '../../gateway';
import { followGroup, groupReport, outcomesOf } from '../../turn/group';

export async function run(cli: Cli, ids: string[], { timeout }: { timeout?: number }): Promise<Report> {
  const link = await openGateway(cli);
  const found = await Promise.all(ids.map((id) => findSessionByArgument(cli, link, id)));
  const sessions = [...new Map(found.map((session) => [session.id, session])).values()];
  const end = await followGroup(cli, link, sessions, { timeout, asks: false });
  const outcomes = outcomesOf(end.sessions);
  const worst = (['suspended', 'failed', 'interrupted'] as const).find((each) => outcomes.includes(each));
  const { rows, error, ...report } = groupReport(cli, end, EXIT[worst ?? 'completed']);
  return { ...report, json: { sessions: rows, error } };
}
