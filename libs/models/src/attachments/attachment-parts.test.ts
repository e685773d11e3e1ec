import { createHash, randomBytes } from 'node:crypto';
import { Worker } from 'node:worker_threads';
import { AssistantMessage, CoppiceError, ProblemCode, StopReason } from '@coppice/protocol';
import { startFakeModel } from '@coppice/testing';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import jpeg from '@jimp/js-jpeg';
import png from '@jimp/js-png';
import { imageMeta } from 'image-meta';
import { ask, assistant, callsOf, modelWith, result, startRecorder, user } from '../../test/conversation';

const blobs = new Map();
const reads = [];
let fake;

beforeAll(async () => void (fake = await startFakeModel()));
afterEach(() => {
  expect(fake.refusals).toEqual([]);
  fake.reset();
});
afterAll(() => fake.stop());

function attach(name, mediaType, content) {
  const bytes = Buffer.from(content);
  const sha256 = createHash('sha256').update(bytes).digest('hex');
  blobs.set(sha256, bytes);
  return { name, mediaType, blob: { sha256, sizeBytes: bytes.length } };
}

// Choosing a filter for each row is slow.
const noise = (width, height) =>
  png().encode({ width, height, data: randomBytes(width * height * 4) }, { filterType: 0 });
const picture = (width = 8, height = 8) => attach('shot.png', 'image/png', noise(width, height));

/** A JPEG with a video after it, as phones make them. */
function motionPhoto() {
  const still = jpeg().encode({ width: 64, height: 48, data: randomBytes(64 * 48 * 4) });
  return attach('photo.jpg', 'image/jpeg', Buffer.concat([still, randomBytes(6_500_000)]));
}

async function* readBlob(sha256) {
  reads.push(sha256);
  if (!blobs.has(sha256)) throw new CoppiceError(ProblemCode.NOT_FOUND, 'No such blob');
  yield blobs.get(sha256);
}

const coder = (settings = {}) =>
  modelWith({
    model: 'fake/coder',
    providers: { fake: { baseUrl: fake.baseUrl, models: { coder: settings } } },
  });

async function messagesFor(context, settings?) {
  fake.replyWith('Seen');
  expect((await ask(await coder(settings), context, { io: { readBlob } })).problem).toBeUndefined();
  return fake.lastRequest.messages;
}

test('an image that fits goes as it is, under its true type, and is fetched once', async () => {
  const bytes = noise(8, 8);
  const context = [user('', [attach('shot.jpg', 'image/jpeg', bytes)])];
  reads.length = 0;
  await messagesFor(context);
  expect((await messagesFor(context))[0].images).toEqual([
    `data:image/png;base64,${bytes.toString('base64')}`,
  ]);
  expect(reads).toHaveLength(1);
});

test.each([
  ['over 6 MB', motionPhoto, { width: 64, height: 48 }],
  ['very wide', () => picture(20_000, 3), { width: 2000, height: 1 }],
])('an image that is %s is shrunk', async (_, image, size) => {
  const [{ images }] = await messagesFor([user('look', [image()]), user('and now?')]);
  expect(images[0].length).toBeLessThan(5_000_000);
  expect(imageMeta(Buffer.from(images[0].split(',')[1], 'base64'))).toMatchObject(size);
});

test('a worker thread does the shrinking, which leaves the event loop free for other sessions', async () => {
  const context = [user('look', [picture(2400, 600)])];
  const handOver = vi.spyOn(Worker.prototype, 'postMessage');
  const [{ images }] = await messagesFor(context);
  expect(handOver).toHaveBeenCalledTimes(1);
  handOver.mockRestore();
  expect(imageMeta(Buffer.from(images[0].split(',')[1], 'base64'))).toMatchObject({
    width: 2000,
    height: 500,
  });
});

test.each([
  ['damaged', attach('cut.png', 'image/png', noise(64, 64).subarray(0, 500)), {}],
  ['damaged', attach('empty.png', 'image/png', ''), {}],
  ['takes no files of that kind', picture(), { images: false }],
  ['takes no files of that kind', attach('a.pdf', 'application/pdf', '%PDF-1.4 %%EOF'), {}],
  ['not UTF-8 text, an image or a PDF', attach('a.zip', 'application/zip', [80, 75, 0, 255]), {}],
  ['not UTF-8 text', attach('a.csv', 'text/csv', Buffer.from('Müller', 'latin1')), {}],
  ['not UTF-8 text', attach('a.txt', 'text/plain', Buffer.from('text', 'utf16le')), {}],
  ['no longer stored', { ...picture(), blob: { sha256: 'gone', sizeBytes: 1 } }, {}],
])('a note says "%s" in place of a file, case %#', async (reason, attachment, settings) => {
  expect(await messagesFor([user('look', [attachment])], settings)).toEqual([
    { role: 'user', text: expect.stringContaining(reason) },
  ]);
});

test('the user is told of a file that is left out, until the model has answered', async () => {
  const context = [user('look', [attach('a.csv', 'text/csv', Buffer.from('Müller', 'latin1')), picture()])];
  fake.replyWith('Seen');
  const { message, warnings } = await ask(await coder(), context, { io: { readBlob } });
  expect(warnings).toEqual([
    `The model didn't get the attached file "a.csv": it is not UTF-8 text, an image or a PDF.`,
  ]);
  fake.replyWith('Yes');
  const later = await ask(await coder(), [...context, assistant(message), user('Sure?')], {
    io: { readBlob },
  });
  expect(later.warnings).toEqual([]);
});

test('text in UTF-16 goes as text, in either byte order', async () => {
  const bytes = () => Buffer.from('\uFEFFMüller', 'utf16le');
  for (const content of [bytes(), bytes().swap16()]) {
    const [{ text }] = await messagesFor([user('', [attach('a.log', 'application/octet-stream', content)])]);
    expect(text).toContain(':]\nMüller\n');
  }
});

test('with too many images, the oldest are left out', async () => {
  const seen = assistant(AssistantMessage.create({ parts: [{ part: { $case: 'text', text: 'Seen' } }] }));
  const context = [1, 2, 3].flatMap(() => [seen, user('look', [picture()])]).slice(1);
  const prompts = (await messagesFor(context, { contextWindow: 8000 })).filter(({ role }) => role === 'user');
  expect(prompts.map(({ images = [] }) => images.length)).toEqual([0, 1, 1]);
});

test("a tool's image follows its result", async () => {
  fake.callTools([{ name: 'read', arguments: {} }]);
  const { message } = await ask(await coder());
  const seen = result({ callId: callsOf(message)[0].id, text: 'An image', images: [picture()] });
  expect((await messagesFor([user('hi'), assistant(message), seen])).slice(2)).toMatchObject([
    { role: 'tool', text: 'An image' },
    { role: 'assistant' },
    { role: 'user', images: [expect.stringContaining('data:image/png')] },
  ]);
});

test('an image that the provider refuses is left out of the next try', async () => {
  const context = [user('look', [picture()])];
  fake.failWith({ status: 400, message: 'This model does not support image input' });
  expect((await ask(await coder(), context, { io: { readBlob } })).problem.retryable).toBe(true);
  expect(await messagesFor(context)).toEqual([{ role: 'user', text: expect.stringContaining('left out') }]);
});

test('a long text file keeps its ends, and says how to read the rest', async () => {
  const log = attach('run.log', 'application/octet-stream', `\uFEFFSTART${'x'.repeat(500_000)}END`);
  const [{ text }] = await messagesFor([user('why?', [log])], { contextWindow: 8000 });
  expect(text).toMatch(new RegExp(`\\nSTARTx+\\n.*read blob:${log.blob.sha256}.*\\nx+END\\n`));
  expect(text.length).toBeLessThan(4500);
});

test('a PDF goes to a provider that takes them', async () => {
  const server = await startRecorder((_, response) => response.writeHead(500).end());
  const model = await modelWith({ model: 'anthropic/claude-haiku-4-5' }, { ANTHROPIC_BASE_URL: server.url });
  await ask(model, [user('read', [attach('a.pdf', 'application/pdf', '%PDF-1.4 %%EOF')])], {
    io: { readBlob },
  });
  await server.stop();
  expect(server.requests[0].body.messages[0].content[1]).toMatchObject({
    type: 'document',
    source: { data: btoa('%PDF-1.4 %%EOF') },
  });
});

test('a stop wins over a blob that never comes', async () => {
  const stop = new AbortController();
  async function* stuck() {
    stop.abort();
    yield await new Promise(() => {});
  }
  const io = { signal: stop.signal, readBlob: stuck };
  expect((await ask(await coder(), [user('look', [picture()])], { io })).message.stopReason).toBe(
    StopReason.STOPPED,
  );
});
