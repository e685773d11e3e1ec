import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { ensureSecret, readSecret } from './secrets';

const dir = mkdtempSync(join(tmpdir(), 'coppice-secrets-'));
afterAll(() => rmSync(dir, { recursive: true }));

test('a secret is generated once, for its owner alone', () => {
  const path = join(dir, 'new', 'token');
  const secret = ensureSecret(path);
  expect(secret).toMatch(/^[0-9a-f]{64}$/);
  expect(ensureSecret(path)).toBe(secret);
  expect(readdirSync(join(dir, 'new'))).toEqual(['token']);
  expect([statSync(path).mode & 0o777, statSync(join(dir, 'new')).mode & 0o777]).toEqual([0o600, 0o700]);
  expect(ensureSecret(join(dir, 'other'))).not.toBe(secret);
});

test("a user's own secret is kept, however the editor saved it, and made private", () => {
  const path = join(dir, 'own');
  writeFileSync(path, '\uFEFFmy-secret\r\n\r\n', { mode: 0o644 });
  expect(ensureSecret(path)).toBe('my-secret');
  expect(statSync(path).mode & 0o777).toBe(0o600);
});

test.each([
  ['\n', 'is empty'],
  ['one\ntwo', 'more than one word'],
])('%j is no secret', (text, fault) => {
  writeFileSync(join(dir, 'bad'), text);
  expect(() => readSecret(join(dir, 'bad'))).toThrow(fault);
});
