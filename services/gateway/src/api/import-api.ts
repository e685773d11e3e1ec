import {
  EntryBody,
  type ImportedEntry,
  ImportServiceDefinition,
  type ImportSessionRequest,
  LIMITS,
  NewSession,
} from '@coppice/protocol';
import { blobsOfEntry, hasSoundNumbers, MAX_ENTRY_NUMBER } from '@coppice/thread';
import type { Call } from '../gateway';
import { fillSession } from '../sessions/prepare';
import {
  checkBytes,
  checkCommonFields,
  checkKey,
  checkName,
  invalid,
  overLimit,
  SHA256,
} from '../validation';
import { publicApi } from './bind-public';

const MAX_ENTRIES_A_MESSAGE = 1000;
const MAX_ALIAS_BYTES = 200;
const LATEST_DATE_MS = Date.UTC(10_000);

export const importApi = publicApi(ImportServiceDefinition, {
  importSession: (call, requests) =>
    call.imports.importSession(checked(call, requests), { ...call.asCaller, timeoutMs: Infinity }),
});

async function* checked(
  call: Call,
  requests: AsyncIterable<ImportSessionRequest>,
): AsyncIterable<ImportSessionRequest> {
  let isFirst = true;
  for await (const { source, session, entries, end } of requests) {
    if (entries.length > MAX_ENTRIES_A_MESSAGE)
      throw overLimit(`A message can have up to ${MAX_ENTRIES_A_MESSAGE} entries.`);
    entries.forEach(checkEntry);
    if (end) checkBytes('The alias of the leaf', end.leafAlias, MAX_ALIAS_BYTES);
    const rest = { entries, end: end && { ...end, title: checkName('The title', end.title) } };
    if (isFirst) {
      const wanted = await fillSession(call, session ?? NewSession.create());
      checkKey(source?.format ?? '', "The source's format");
      checkKey(source?.id ?? '', "The source's id");
      if (source?.own) checkCommonFields({ sessionId: source.id });
      yield { source, session: wanted, ...rest };
    } else {
      yield { source: undefined, session: undefined, ...rest };
    }
    isFirst = false;
  }
}

function checkEntry(entry: ImportedEntry): void {
  const { aliases, parent, referredAlias, coveredByAlias, body, createdAt, line } = entry;
  const where = `The entry of line ${line}`;
  if (!body?.kind) throw invalid(`${where} has no body.`);
  if (aliases.length === 0 || aliases.includes(''))
    throw invalid(`${where} needs an alias, and none may be empty.`);
  for (const alias of [...aliases, referredAlias, coveredByAlias, ...Object.values(parent ?? {}).map(String)])
    checkBytes(`An alias of line ${line}`, alias, MAX_ALIAS_BYTES);
  if (createdAt && !(createdAt.getTime() >= 0 && createdAt.getTime() < LATEST_DATE_MS))
    throw invalid(`${where} has a date outside the years 1970 to 9999.`);
  if (!hasSoundNumbers(body)) throw invalid(`${where} has a number outside 0 to ${MAX_ENTRY_NUMBER}.`);
  if (!blobsOfEntry(body).every((hash) => SHA256.test(hash)))
    throw invalid(`${where} has a blob whose hash isn't 64 lowercase hex digits.`);
  if (EntryBody.encode(body).finish().length > LIMITS.entryBytes)
    throw overLimit(
      `${where} is over the limit of ${LIMITS.entryBytes / 2 ** 20} MB. Put its bulk in a blob.`,
    );
}
