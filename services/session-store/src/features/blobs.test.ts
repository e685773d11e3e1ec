import { createHash, randomBytes } from 'node:crypto';
import { LIMITS, ProblemCode } from '@coppice/protocol';
import { describe, expect, test } from 'vitest';
import { ENGINES, newSession, useStore } from '../../test/test-store';

describe.each(ENGINES)('blobs on %s', (engine) => {
  const store = useStore(engine);
  const put = async (...requests) =>
    (
      await store.blobs.putBlob(
        (async function* () {
          yield* requests;
        })(),
      )
    ).blob;
  const attach = (session, blob) =>
    session.send('look', { message: { text: 'look', attachments: [{ name: 'data', blob }] } });
  const storedBytes = async () =>
    (await store.sql`select coalesce(sum(octet_length(bytes)), 0)::bigint as bytes from blob_chunks`)[0]
      .bytes;

  async function get({ sessionId }, { sha256 }) {
    const chunks = [];
    for await (const { chunk } of store.blobs.getBlob({ sessionId, sha256 })) chunks.push(chunk);
    return Buffer.concat(chunks);
  }

  test('the same bytes are stored once, however many send them at once', async () => {
    const chunk = randomBytes(LIMITS.blobChunkBytes * 2 + 5);
    const before = await storedBytes();
    const [blob] = await Promise.all([
      put({ chunk }),
      put({ chunk: chunk.subarray(0, 9) }, { chunk: chunk.subarray(9) }),
      put({ chunk }),
    ]);
    expect(blob).toEqual({
      sha256: createHash('sha256').update(chunk).digest('hex'),
      sizeBytes: chunk.length,
    });
    expect((await storedBytes()) - before).toBe(chunk.length);

    const session = await newSession(store);
    await attach(session, blob);
    expect((await get(session, blob)).equals(chunk)).toBe(true);
  });

  test('a hash alone gives no access', async () => {
    const blob = await put({ chunk: Buffer.from('secret') });
    await attach(await newSession(store), blob);
    const outsider = await newSession(store, { profile: 'other' });
    await expect(get(outsider, blob)).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
    await expect(attach(outsider, blob)).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
  });

  test('one past the limit is refused by name, and leaves nothing', async () => {
    const before = await storedBytes();
    const refusal = { code: ProblemCode.LIMIT_EXCEEDED, message: expect.stringContaining('32 MB') };
    await expect(put({ sizeBytes: LIMITS.attachmentBytes + 1 })).rejects.toMatchObject(refusal);
    await expect(
      put({ chunk: Buffer.from('x') }, { chunk: Buffer.alloc(LIMITS.attachmentBytes) }),
    ).rejects.toMatchObject(refusal);
    expect(await storedBytes()).toBe(before);
  });

  if (engine === 'postgres')
    test('one at the limit is stored', async () => {
      const blob = await put({ chunk: Buffer.alloc(LIMITS.attachmentBytes) });
      expect(blob.sizeBytes).toBe(LIMITS.attachmentBytes);
    });
});
