import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { Readers } from './readers';

const prefix = () => ['confined'];
const isConfined = (readers, root) =>
  readers.read(
    [root],
    async () => prefix,
    async (given) => given === prefix,
  );

test('a read is confined only while a command can write where it reads', async () => {
  const readers = new Readers();
  const cleanUps = [];
  await readers.admitCommand(['/work/shop'], cleanUps);
  const roots = ['/work', '/work/shop/src', '/work/shop-2'];
  expect(await Promise.all(roots.map((root) => isConfined(readers, root)))).toEqual([true, true, false]);
  cleanUps[0]();
  expect(await isConfined(readers, '/work/shop')).toBe(false);
});

test('a command waits for an unconfined read in its own folders, even one that fails', async () => {
  const readers = new Readers();
  let fail;
  const read = readers.read(['/work/shop'], undefined, () => new Promise((_, reject) => (fail = reject)));
  let isAdmitted = false;
  const admitted = readers.admitCommand(['/work/shop'], []).then(() => (isAdmitted = true));
  await readers.admitCommand(['/work/other'], []);
  await nextTurn();
  expect(isAdmitted).toBe(false);
  fail(new Error('stopped'));
  await expect(read).rejects.toThrow('stopped');
  expect(await admitted).toBe(true);
});
