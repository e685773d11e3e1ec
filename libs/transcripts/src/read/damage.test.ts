import { CoppiceError, ImportedEntry, ImportEnd } from '@coppice/protocol';
import { makeTempDir } from '@coppice/testing';
import { expect, test } from 'vitest';
import { damagedFiles, damageSettings } from '../../test/damage';
import { FULL_SAMPLES } from '../../test/full-samples';
import { readPath, saved } from '../../test/read';
import { renderEntry } from '../html/entry';
import { EntryWriter } from '../write';

const REFUSAL =
  /^It (has no valid header: line \d+|is empty|holds no conversation|is in UTF-16)|^Line \d+ .* over the limit/;

test.each(Object.entries(FULL_SAMPLES))('the sample of %s is read before it is damaged', async (_, file) => {
  const { entries, warnings } = await readPath(saved(file));
  expect(entries.length).toBeGreaterThan(10);
  expect(warnings.first.filter(({ problem }) => !/blob|attachment/.test(problem))).toEqual([]);
});

async function readAndWrite(path: string): Promise<void> {
  const { entries, end, blobs } = await readPath(path);
  ImportEnd.decode(ImportEnd.encode(end).finish());
  const writer = new EntryWriter({
    readBlob: async (hash) => blobs.get(hash),
    readEntriesForExclusion: async () => [],
  });
  for (const imported of entries) {
    const { body, createdAt = new Date() } = ImportedEntry.decode(ImportedEntry.encode(imported).finish());
    const entry = { id: 2, parentId: 1, runId: '', createdAt, body };
    renderEntry(entry);
    for await (const line of writer.linesOf(entry)) JSON.parse(line);
  }
}

const { seed, count } = damageSettings(90);

test(
  'a damaged file is refused with the cause, or gives entries that can be sent, shown and written',
  async () => {
    const [folder, faults] = [makeTempDir(), []];
    let readCount = 0;
    for (const { story, bytes } of damagedFiles(seed, count)) {
      try {
        await readAndWrite(saved(bytes, 'damaged.jsonl', folder));
        readCount++;
      } catch (error) {
        if (!(error instanceof CoppiceError && REFUSAL.test(error.message)))
          faults.push(`${story}: ${error}`);
      }
    }
    expect(faults).toEqual([]);
    expect(readCount).toBeGreaterThan(count * 0.7);
  },
  60_000 + count * 200,
);
