import { truncateSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { CoppiceError, EntryBody, ImportedEntry, LIMITS, ProblemCode } from '@coppice/protocol';
import { makeTempDir } from '@coppice/testing';
import { describe, expect, test } from 'vitest';
import fc from 'fast-check';
import { CLAUDE, claude, CODEX, PI, pi } from '../../test/samples';
import { jsonLines, read, readPath, saved, threadOf } from '../../test/read';
import { EntryWriter } from '../write';
import { callPart } from './bodies';
import { NoConversation, openTranscript, readTranscript } from './transcript';
import { Warnings } from './warnings';

const placeless = ({ entries, end, warnings }) => ({
  entries: entries.map(({ line, byteOffset, ...entry }) => entry),
  end,
  warnings: warnings.count,
});

function pathsIn(value, path = []) {
  if (typeof value !== 'object' || value === null) return [path];
  return [path, ...Object.keys(value).flatMap((key) => pathsIn(value[key], [...path, key]))];
}

describe.each(Object.entries({ pi: PI, 'claude-code': CLAUDE, codex: CODEX }))('%s', (format, records) => {
  const text = jsonLines(records);

  test('a BOM, CRLF, blank lines, no last newline and gzip change nothing', async () => {
    const clean = await read(records);
    expect(clean.transcript.format).toBe(format);
    for (const variant of [
      `\uFEFF${text}`,
      text.replaceAll('\n', '\r\n'),
      `\n${text.replaceAll('\n', '\n \n')}`,
      text.trimEnd(),
      gzipSync(text),
    ]) {
      expect(placeless(await readPath(saved(variant)))).toEqual(placeless(clean));
    }
  });

  test('a torn line is skipped, with its place and none of its content', async () => {
    const damaged = await read([...records.slice(0, 4), '{"secret', '"secret"', ...records.slice(4)]);
    const byteOffset = Buffer.byteLength(jsonLines(records.slice(0, 4)));
    expect(damaged.warnings.first).toEqual([
      { line: 5, byteOffset, problem: 'It is not valid JSON, and was skipped.' },
      { line: 6, byteOffset: byteOffset + 9, problem: 'It is not a JSON object, and was skipped.' },
    ]);
    expect(placeless(damaged).entries).toEqual(placeless(await read(records)).entries);
  });

  test('an entry keeps its first alias as the file grows', async () => {
    const firstAliases = async (count) =>
      (await read(records.slice(0, count))).entries.map(({ aliases }) => aliases[0]);
    const all = await firstAliases(records.length);
    expect(new Set(all).size).toBe(all.length);
    for (let count = 3; count < records.length; count++) {
      const early = await firstAliases(count);
      expect(early).toEqual(all.slice(0, early.length));
    }
  });

  test('with any fields changed, the header is refused or every entry is one that the API takes', async () => {
    const folder = makeTempDir();
    const odd = fc.constantFrom(
      undefined,
      null,
      -1,
      1.5,
      1e300,
      '',
      'secret\0\ud800',
      'secret'.repeat(99),
      [],
      [null],
      {},
      { secret: 1 },
    );
    const change = fc.tuple(fc.constantFrom(...pathsIn(records).slice(1)), odd);
    const property = fc.asyncProperty(fc.array(change, { minLength: 1, maxLength: 8 }), async (changes) => {
      const mutated = JSON.parse(JSON.stringify(records));
      for (const [path, value] of changes) {
        const holder = path.slice(0, -1).reduce((at, key) => at?.[key], mutated);
        if (typeof holder === 'object' && holder) holder[path.at(-1)] = structuredClone(value);
      }
      const reading = await readPath(saved(jsonLines(mutated), 'mutated.jsonl', folder)).catch(
        (error) => error,
      );
      if (!reading.entries) {
        expect(reading).toBeInstanceOf(CoppiceError);
        return void expect(reading.message).toMatch(/^It has no valid header: line \d+ \(byte \d+\)/);
      }
      expect(JSON.stringify(reading.warnings.first)).not.toContain('secret');
      const sent = reading.entries.map((entry) => ImportedEntry.decode(ImportedEntry.encode(entry).finish()));
      expect(sent.flatMap(({ aliases }) => aliases).filter((alias) => !/^[ -~]{1,200}$/.test(alias))).toEqual(
        [],
      );
      expect(sent.filter(({ createdAt }) => createdAt && !(createdAt.getTime() >= 0))).toEqual([]);
    });
    await fc.assert(property, { seed: 5, numRuns: 100 });
  });
});

test('a record of the wrong shape leaves the conversation, but not the chain', async () => {
  const reading = await read([
    pi.header,
    pi.prompt('a', null, 'one'),
    pi.prompt('b', 'a', 7),
    pi.prompt('c', 'b', 'two'),
  ]);
  expect(threadOf(reading)).toEqual(['user: one', 'user: two']);
  expect(reading.warnings.first).toMatchObject([
    { line: 3, problem: expect.stringContaining('message.content') },
  ]);
});

test('warnings are counted, and only the first are kept', async () => {
  const { warnings } = await read([pi.header, ...Array(500).fill('x')]);
  expect([warnings.count, warnings.first.length, warnings.first[0].line]).toEqual([500, 5, 2]);
});

test.each([
  ['a torn header', jsonLines(['{"type":"sess', ...PI.slice(1)]), 'line 1 (byte 0) is not valid JSON'],
  ['a header that comes late', jsonLines([PI[1], ...PI]), 'line 1 (byte 0) is not a session header'],
  ['a lost header', jsonLines(CODEX.slice(1)), 'line 1 (byte 0) is not a session header'],
  ['its records in one array', JSON.stringify(PI, undefined, 2), 'one JSON object a line'],
  ['UTF-16', Buffer.from(`\uFEFF${jsonLines(PI)}`, 'utf16le'), 'Save it as UTF-8'],
  ['cut gzip data', gzipSync(jsonLines(PI)).subarray(0, -9), 'Its gzip data is damaged'],
  ['deep nesting', jsonLines([pi.header, '['.repeat(257)]), 'over the limit of 256 levels'],
])('a file with %s is refused', async (_, content, message) => {
  await expect(readPath(saved(content))).rejects.toThrow(message);
});

test('nesting at the limit is read, and brackets in a text are not nesting', async () => {
  const deep = `{"type":"deep","text":"\\\\\\"${'['.repeat(300)}\\\\","a":${'['.repeat(255)}${']'.repeat(255)}}`;
  expect((await read([pi.header, deep])).entries).toHaveLength(1);
});

test('a line past 64 MB is refused before its end', async () => {
  const path = saved(jsonLines([pi.header]));
  truncateSync(path, 2 ** 32);
  await expect(readPath(path)).rejects.toMatchObject({
    code: ProblemCode.LIMIT_EXCEEDED,
    message: expect.stringContaining('Line 2'),
  });
});

test('an empty file, or one of bookkeeping or other data, is told apart from a damaged one', async () => {
  const journal = [{ type: 'started', key: 'v2:1', agentId: 'a' }, '{"type":"res'];
  for (const records of [
    [],
    CLAUDE.slice(0, 2),
    journal,
    [{ session_id: 's', text: 'hi' }],
    ['[1]'],
    ['a log'],
  ])
    await expect(read(records)).rejects.toBeInstanceOf(NoConversation);
  for (const records of [PI.slice(1), CODEX.slice(1), ['{"type":"sess']])
    await expect(read(records)).rejects.not.toBeInstanceOf(NoConversation);
});

test('long output goes to a blob, and its two ends stay', async () => {
  const output = `first\n${'é'.repeat(LIMITS.toolOutputBytes)}\nlast`;
  const { entries, blobs } = await read([
    pi.header,
    pi.said('a', null, { role: 'toolResult', toolCallId: 'c', content: output }),
  ]);
  const { text, fullOutput } = entries[0].body.kind.toolResult;
  expect(text).toMatch(new RegExp(`^first\né+\n.*read path=blob:${fullOutput.sha256}.*\né+\nlast$`));
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(LIMITS.toolOutputBytes);
  expect(blobs.get(fullOutput.sha256).toString()).toBe(output);
});

test.each([
  ['prompt', 10, (text) => pi.prompt('a', null, text)],
  ['reply', 10, (text) => pi.said('a', null, { role: 'assistant', content: text })],
  ['unknown record', 10, (text) => pi.entry('a', null, { type: 'other', text })],
  ['result', 33, (text) => pi.said('a', null, { role: 'toolResult', toolCallId: 'c', content: text })],
])('a %s of %i MB is shortened, and whole in blobs', async (_, megabytes, recordOf) => {
  const text = `<${'x'.repeat(megabytes * 2 ** 20)}>`;
  const { entries, blobs } = await read([pi.header, recordOf(text)]);
  const pieces = entries[0].body.kind.note.attachments.map(({ blob }) => blobs.get(blob.sha256));

  expect(Buffer.concat(pieces).includes(text)).toBe(true);
  expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThanOrEqual(LIMITS.attachmentBytes);
  expect(entries[1]).toMatchObject({ aliases: ['a'], parent: { parentAlias: entries[0].aliases[0] } });
  expect(ImportedEntry.encode(entries[1]).finish().length).toBeLessThan(LIMITS.entryBytes);
});

test('a reply that never ends is let go, so entries flow before the file is read', async () => {
  const progress = Array.from({ length: 20_000 }, (_, index) =>
    claude.record(`p${index}`, 'c', { type: 'progress' }),
  );
  let shareRead = 0;
  const batches = readTranscript(await openTranscript(saved(jsonLines([...CLAUDE, ...progress]))), {
    warnings: new Warnings(),
    onProgress: (readBytes, totalBytes) => (shareRead = readBytes / totalBytes),
  });
  expect((await batches.next()).value.entries.length).toBeGreaterThan(CLAUDE.length);
  expect(shareRead).toBeLessThan(0.5);
  await batches.return();
});

test('a line of more than a million values is refused', async () => {
  await expect(read([pi.header, `{"a":[${'0,'.repeat(LIMITS.jsonValues)}0]}`])).rejects.toMatchObject({
    code: ProblemCode.LIMIT_EXCEEDED,
    message: expect.stringMatching(/^Line 2 .* 1,000,000 JSON values/),
  });
});

test('a reply of very many parts is shortened, and whole in a blob', async () => {
  const content = Array.from({ length: 20_000 }, (_, index) => ({ type: 'thinking', thinking: `${index}` }));
  const { entries, blobs } = await read([pi.header, pi.said('a', null, { role: 'assistant', content })]);
  expect(entries[1].body.kind.assistantMessage.parts).toHaveLength(100);
  expect(String([...blobs.values()]).split('\n\n')).toEqual(content.map(({ thinking }) => thinking));
});

test('calls that are each within the limit of values are exported as a line that is too', async () => {
  const part = callPart('c', 'plot', `{"points":[${'0,'.repeat(LIMITS.jsonValues / 2)}0]}`);
  const body = EntryBody.create({
    kind: { $case: 'assistantMessage', assistantMessage: { parts: [part, part] } },
  });
  const { value } = await new EntryWriter({})
    .linesOf({ id: 1, parentId: 0, createdAt: new Date(), body })
    .next();
  expect((await read([pi.header, value])).entries[0].body).toEqual(body);
});
