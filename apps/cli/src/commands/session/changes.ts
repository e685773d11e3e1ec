import { reviewChanges, type SessionHandle } from '@coppice/client';
import type { FileDiff } from '@coppice/protocol';
import { changeSizeText, filePatch, findingsMessage, NO_CHANGES, sizeOfFiles } from '@coppice/thread';
import type { Cli, Report } from '../../cli';
import { parseEntry } from '../../entry-argument';
import { openSession } from '../../gateway';
import { changeSizeJson, fileDiffJson } from '../../json/changes';
import { fileLines } from '../../render/changes';
import { commandLine, shortId } from '../../render/words';
import { canPrompt, dropTypeAhead, promptYesNo } from '../../screen/prompt';
import { styled } from '../../screen/screen';
import { followTurn } from '../../turn/follow';
import { patchGaps } from './patch-gaps';

interface TurnFlags {
  readonly turn?: string;
}

export async function diff(
  cli: Cli,
  [id]: string[],
  { stat = false, turn }: TurnFlags & { stat?: boolean },
): Promise<Report> {
  const { screen, format } = cli;
  const { handle, session } = await openSession(cli, id);
  const files: FileDiff[] = [];
  let startEntryId = 0;
  let isExact = true;
  const gaps: string[] = [];
  for await (const page of handle.changes.files({ stat, turnEntryId: await turnOf(handle, turn) }).pages()) {
    startEntryId = page.startEntryId;
    // Text is printed a page at a time, so that its diffs needn't be kept.
    files.push(...page.files.map((file) => (format === 'text' ? { ...file, diff: '' } : file)));
    if (format !== 'text') continue;
    if (stat || screen.isWatched) screen.printAll(fileLines(page.files, { withDiffs: !stat }));
    else {
      isExact = screen.streamPatch(page.files.map(filePatch).join('')) && isExact;
      gaps.push(...page.files.flatMap(gapLine));
    }
    if (screen.stdoutGone.aborted) break;
  }
  const size = sizeOfFiles(files);
  const start = startEntryId === 0 ? 'start' : String(startEntryId);
  const json = {
    sessionId: session.id,
    files: files.map(fileDiffJson),
    ...changeSizeJson(size),
    startEntryId: start,
  };
  if (format !== 'text') return { json };
  if (files.length === 0) return { json, notes: [NO_CHANGES] };
  const putBack = commandLine(cli, 'session', 'rewind', shortId(session.id), start, '--file', 'PATH');
  return {
    json,
    notes: [
      ...(gaps.length > 0
        ? [styled('yellow', "Applying this patch won't reproduce these changes:"), ...gaps]
        : []),
      ...(isExact
        ? []
        : [styled('yellow', "Control characters are escaped, so this patch won't apply. --json has them.")]),
      ...(screen.isWatched ? [styled('dim', `${changeSizeText(size)}. To put one back: ${putBack}`)] : []),
    ],
  };
}

function gapLine(file: FileDiff): string[] {
  const gaps = patchGaps(file);
  return gaps.length > 0 ? [`  ${file.path.replaceAll('\n', '\\n')}: ${gaps.join(', ')}`] : [];
}

export async function review(
  cli: Cli,
  [id, ...words]: string[],
  { turn, model, send = false }: TurnFlags & { model?: string; send?: boolean },
): Promise<Report> {
  const { link, handle, session } = await openSession(cli, id);
  const turnEntryId = await turnOf(handle, turn);
  const signal = cli.takeInterrupts();
  cli.screen.status('Reviewing…');
  const findings = await reviewChanges(link, session.id, {
    focus: words.join(' '),
    turnEntryId,
    model,
    signal,
  });
  const json = { sessionId: session.id, findings };
  if (cli.format === 'text') cli.screen.print(findings.trimEnd());
  if (!send && !(await agreesToSend(cli, signal))) return { json };
  const status = await handle.send({ text: findingsMessage(findings), attachments: [] });
  const report = await followTurn(cli, handle, status, { wait: true });
  return { ...report, json: { ...report.json, ...json } };
}

async function agreesToSend({ format, screen }: Cli, signal: AbortSignal): Promise<boolean> {
  if (format !== 'text' || !screen.isWatched || !canPrompt()) return false;
  await dropTypeAhead();
  return promptYesNo("Pass this to the session's agent?", signal);
}

async function turnOf({ changes }: SessionHandle, turn: string | undefined): Promise<number> {
  return turn === undefined ? 0 : parseEntry(turn, 'last') || changes.lastTurn();
}
