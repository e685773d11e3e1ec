import { Readable } from 'node:stream';
import { expect, test } from 'vitest';
import { checkAttachments, readAttachment, readText } from './read-input';

const piped = (text) => Readable.from([...Buffer.from(text)].map((byte) => Buffer.of(byte)));

test.each([
  [['-'], 'naïve'],
  [['review', 'this', '-'], 'review this\n\nnaïve'],
  [['-', 'why?'], 'naïve\n\nwhy?'],
  [['1', '-', '2'], '1 - 2'],
])('%j with stdin that has a BOM and comes byte by byte', async (words, text) => {
  expect(await readText(words, piped('\ufeffnaïve'))).toBe(text);
});

test.each(['latin1', 'utf16le'])('stdin in %s is refused', async (encoding) => {
  await expect(readText(['-'], piped(Buffer.from('naïve', encoding)))).rejects.toThrow("isn't UTF-8 text");
});

test('endless input is refused once it passes the limit', async () => {
  async function* endless() {
    for (;;) yield Buffer.alloc(2 ** 20);
  }
  await expect(readText(['-'], endless())).rejects.toThrow('over the limit of 8 MB');
});

test('source code is attached as text, under its own name', async () => {
  expect(await readAttachment('apps/cli/src/main.ts')).toMatchObject({
    name: 'main.ts',
    mediaType: 'text/plain',
  });
});

test('a missing attachment is refused in plain words', async () => {
  const message = "Can't attach nowhere.txt: no such file or directory.";
  await expect(checkAttachments(['nowhere.txt'])).rejects.toMatchObject({ message });
  await expect(readAttachment('nowhere.txt')).rejects.toMatchObject({ message });
});
