import { ACTIVE_THREAD, SessionHandle } from '@coppice/client';
import type { Cli, Report } from '../../cli';
import { EXIT, UsageError } from '../../failure';
import { openSession } from '../../gateway';
import { readText } from '../../read-input';
import { followTurn } from '../../turn/follow';

export async function run(cli: Cli, [id, ...words]: string[], { keep = false }): Promise<Report> {
  const text = await readText(words, cli.stdin);
  if (text.trim() === '') throw new UsageError('The question is empty.');
  const { link, handle } = await openSession(cli, id);
  const { session } = await handle.tree.fork({ scope: ACTIVE_THREAD, side: true, temporary: !keep });
  const side = new SessionHandle(link, session.id);
  const status = await side.send({ text, attachments: [] }, { id: 'question' });
  const report = await followTurn(cli, side, status, { wait: true, abortOnExit: !keep });
  if (keep) return report;
  await side.delete();
  return { ...report, json: { ...report.json, sessionId: null }, notes: notesWithoutSession(report) };
}

/** The report's advice is on how to go on with a session that is now gone. */
function notesWithoutSession({ exitCode, notes = [] }: Report): Report['notes'] {
  if (exitCode === EXIT.suspended) return [...notes, 'To be able to answer, ask again with --keep.'];
  return exitCode ? notes.slice(0, 1) : [];
}
