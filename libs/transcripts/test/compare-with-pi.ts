// Has pi's own SessionManager open exports, and compares its conversation with Coppice's: at the leaf that it
// finds, and at every other entry. docs/develop/formats.md says how to run it.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Entry } from '@coppice/protocol';
import {
  unprunedEntries,
  MODEL_NOTES,
  movedNote,
  replyText,
  summaryText,
  toolCallsOf,
} from '@coppice/thread';
import { readExtras } from '../src/extras';

/** Each message as its role, its text, and the ids of its calls or a count of its attachments. */
function ours({ body: { kind } }: Entry) {
  const said = (role, text, attachments = []) => [[role, text, attachments.length]];
  switch (kind.$case) {
    case 'userMessage':
      return said('user', kind.userMessage.text, kind.userMessage.attachments);
    case 'assistantMessage':
      return [
        [
          'assistant',
          replyText(kind.assistantMessage),
          toolCallsOf(kind.assistantMessage).map(({ id }) => id),
        ],
      ];
    case 'toolResult':
      return said(`result of ${kind.toolResult.callId}`, kind.toolResult.text, kind.toolResult.images);
    case 'note':
      return kind.note.outsideContext ? [] : said('custom', kind.note.text, kind.note.attachments);
    case 'runCutShort':
      return said('custom', kind.runCutShort.byUser ? MODEL_NOTES.stopped : MODEL_NOTES.abandoned);
    case 'directoryChange':
      return said('custom', movedNote(kind.directoryChange));
    case 'compaction':
      return said('compactionSummary', summaryText(kind.compaction));
    case 'branchSummary':
      return said('branchSummary', summaryText(kind.branchSummary));
    default:
      return [];
  }
}

function theirs({ role, content = [], summary = '', toolCallId }) {
  const isAttached = ({ type, text }) =>
    role !== 'assistant' && (type === 'image' || text.startsWith('[Attached: '));
  const text = summary + content.map((block) => (isAttached(block) ? '' : (block.text ?? ''))).join('');
  if (role === 'assistant')
    return [role, text, content.filter(({ type }) => type === 'toolCall').map(({ id }) => id)];
  return [role === 'toolResult' ? `result of ${toolCallId}` : role, text, content.filter(isAttached).length];
}

const [piFolder, ...files] = process.argv.slice(2);
assert(files.length > 0, 'Give the folder of the package pi-coding-agent, and one or more exports.');
const { SessionManager } = await import(pathToFileURL(resolve(piFolder, 'dist/index.js')).href);

let compared = 0;
for (const file of files) {
  const records = readFileSync(file, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  const entries = new Map<number, Entry>();
  for (const record of records) {
    const { body, parentAlias } = readExtras(record)?.entry ?? {};
    const id = Number(record.id);
    if (body) entries.set(id, { id, parentId: Number(parentAlias), createdAt: undefined, runId: '', body });
  }
  const session = SessionManager.open(file);
  const compareAt = (leafId: number): void => {
    const path: Entry[] = [];
    for (let entry = entries.get(leafId); entry; entry = entries.get(entry.parentId)) path.push(entry);
    const expected = unprunedEntries(path.reverse()).flatMap(ours);
    assert.deepEqual(
      session.buildSessionContext().messages.map(theirs),
      expected,
      `${file} differs at ${leafId}`,
    );
    compared++;
  };

  compareAt(Number(records.at(-1).parentId));
  assert.equal(session.getSessionName() ?? '', records.at(-1).name);
  const labels = new Map<number, string>();
  for (const { id, body } of entries.values()) {
    if (body.kind.$case === 'label') labels.set(body.kind.label.targetId, body.kind.label.text);
    session.branch(String(id));
    compareAt(id);
  }
  for (const id of entries.keys()) assert.equal(session.getLabel(String(id)) ?? '', labels.get(id) ?? '');
}
console.log(`pi built the same conversation at ${compared} places in ${files.length} files.`);
