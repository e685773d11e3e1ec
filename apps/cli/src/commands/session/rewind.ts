import { finishRewind } from '@coppice/client';
import { enumName, required, RewindAction, type RewindResponse, type RewoundFile } from '@coppice/protocol';
import { REWIND_FOCUS } from '@coppice/thread';
import type { Cli, Report } from '../../cli';
import { parseEntry } from '../../entry-argument';
import { openSession } from '../../gateway';
import { returnedMessageJson } from '../../json/messages';
import { sessionJson } from '../../json/sessions';
import { navigate } from '../../navigate';
import { rewindLines, rewindSummary, SHELL_CAVEAT } from '../../render/rewind';
import { shortId } from '../../render/words';

interface RewindFlags {
  readonly apply?: boolean;
  readonly force?: boolean;
  readonly summarize?: boolean;
}

export async function run(
  cli: Cli,
  [id, entry]: string[],
  { apply = false, force = false, summarize = false }: RewindFlags,
): Promise<Report> {
  const entryId = parseEntry(entry, 'start');
  const { link, session } = await openSession(cli, id);
  const request = { sessionId: session.id, entryId, force, keepSummary: false };
  const preview = (): Promise<RewindResponse> => link.call(({ rewinds }) => rewinds.rewind(request));
  if (apply && summarize) {
    // A rewind that would be refused must not leave the conversation moved.
    await preview();
    const destination = { sessionId: session.id, entryId, focus: REWIND_FOCUS, forRewind: true };
    const { response, failure } = await navigate(cli, link, destination);
    if (failure) return failure;
    request.keepSummary = response.run !== undefined;
  }
  const again = `run: coppice session rewind ${shortId(session.id)} ${entryId || 'start'} --apply --summarize${force ? ' --force' : ''}`;
  const response = await (apply ? finishRewind(link, request, again) : preview());
  const { files, undoEntryId } = response;
  const json = {
    ...sessionJson(required(response.session, 'session')),
    ...returnedMessageJson(response.message),
    apply,
    files: files.map(fileJson),
    undoEntryId: undoEntryId === 0 ? null : String(undoEntryId),
  };
  if (cli.format !== 'text') return { json };
  const notes = [
    rewindSummary(files, apply),
    SHELL_CAVEAT,
    ...nextSteps(shortId(session.id), response, { apply, force }),
  ];
  return { json, lines: rewindLines(files, { withDiffs: !apply }), notes };
}

function fileJson({ path, action, diff, conflict, leftAlone }: RewoundFile): object {
  return { path, action: enumName(RewindAction, action), diff, conflict, leftAlone: leftAlone || null };
}

function nextSteps(
  id: string,
  { files, undoEntryId }: RewindResponse,
  { apply, force }: RewindFlags,
): string[] {
  return [
    !apply && 'Nothing has changed yet: add --apply.',
    !force &&
      files.some(({ conflict }) => conflict) &&
      "--force replaces others' changes too, and can be undone.",
    undoEntryId !== 0 && `To undo it: coppice session rewind ${id} ${undoEntryId} --apply`,
  ].filter((step) => step !== false);
}
