import { expect, test } from 'vitest';
import { configWithoutSecrets } from './config-without-secrets';

const cleaned = (text) => configWithoutSecrets(Buffer.from(text));

test.each([
  'sk-ant-api03-Zanzibar123',
  'sk-zanzibar',
  'old password zanzibar',
  'The API key is zanzibar',
  '  X-Auth: zanzibar',
  'DB=postgres://me:zanzibar@db/shop',
  'zanzibar2024',
])('the comment "#%s" is left out and named, wherever it stands', (comment) => {
  const { bytes, removed } = cleaned(
    `#${comment}\r\n# Ask first, it's safer.\r\napproval: auto #${comment}\r\n`,
  );
  expect(bytes.toString()).toBe("\r\n# Ask first, it's safer.\r\napproval: auto \r\n");
  expect(removed.map(({ key }) => key)).toEqual(['the comment in line 1', 'the comment in line 3']);
});

test('a # inside a value is no comment', () => {
  const text = 'providers:\n  local:\n    baseUrl: http://127.0.0.1:1/v1\nmodel: "local/a#b2c3"\n';
  expect(cleaned(text)).toEqual({ bytes: Buffer.from(text), removed: [] });
});

test("a file that isn't UTF-8 has a mistake, and isn't rewritten with other characters", () => {
  const text = 'providers:\n  ollama:\n    headers: { X-Team: a }\nmodel: ollama/müller\n';
  expect(cleaned(text).bytes.toString()).toContain('müller');
  expect(configWithoutSecrets(Buffer.from(text, 'latin1'))).toBeUndefined();
});
