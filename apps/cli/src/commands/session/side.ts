import { randomUUID } from 'node:crypto';
import { required } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { EXIT, UsageError } from '../../failure';
import { openSession } from '../../gateway';
import { readText } from '../../read-input';
import { followTurn } from '../../turn/follow';

export async function run(cli: Cli, [id, ...words]: string[], { keep = false }): Promise<Report> {
  const text = await readText(words);
  if (text.trim() === '') throw new UsageError('The question is empty.');
  const { link, session } = await openSession(cli, id);
  const sessionId = randomUUID();
  const scope = { $case: 'atEntryId', atEntryId: 0 } as const;
  await link.call(({ tree }) =>
    tree.forkSession({ sessionId: session.id, forkId: sessionId, scope, side: true }),
  );

  const request = { sessionId, submissionId: 'question', message: { text }, environment: link.environment };
  const { status } = await link.call(({ inputs }) => inputs.submitInput(request));
  const report = await followTurn(cli, link, required(status, 'status'), { wait: true, abortOnExit: !keep });
  if (keep) return report;
  await link.call(({ sessions }) => sessions.deleteSession({ sessionId }));
  return { ...report, json: { ...report.json, sessionId: null }, notes: notesWithoutSession(report) };
}

/** The report's advice is on how to go on with a session that is now gone. */
function notesWithoutSession({ exitCode, notes = [] }: Report): Report['notes'] {
  if (exitCode === EXIT.suspended) return [...notes, 'To be able to answer, ask again with --keep.'];
  return exitCode ? notes.slice(0, 1) : [];
}
