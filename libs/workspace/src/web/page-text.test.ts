import { expect, test } from 'vitest';
import { pageText } from './page-text';

test('an image that is written into a page is left out whole, and code that looks like one is kept', async () => {
  const html = `<main><p>Call it so:</p><pre><code>handlers[0](data: body)</code></pre>
    <p><img alt="Chart" src="data:image/svg+xml,<svg transform='rotate(45)'><path d='M0 0'/></svg>"></p></main>`;
  const page = { url: new URL('http://site.test/'), contentType: 'text/html', body: Buffer.from(html) };
  expect(await pageText(page, new AbortController().signal)).toBe(
    'Call it so:\n\n```\nhandlers[0](data: body)\n```\n\n![Chart]()',
  );
});

const LARGE = '<i></i>'.repeat(10_001);

test.each([
  ['the end of a page', '<html><body><p>First</p></body></html><p>Last</p>'],
  ['the end of a body', '<html><body><p>First</p></body>Last</html>'],
  ['an unclosed menu', '<html><body><p>First</p><nav><a href="/">Home</a><p>Last</p></body></html>'],
  ['an unclosed menu in a large page', `<p>First</p>${LARGE}<NAV id="top"><nav>Menu</nav><p>Last</p>`],
  ['an unclosed footer in a large page', `<p>First</p>${LARGE}<footer><p>Last</p>`],
])('text after %s is kept', async (_name, html) => {
  const page = { url: new URL('http://site.test/'), contentType: 'text/html', body: Buffer.from(html) };
  const text = await pageText(page, new AbortController().signal);
  expect(text).toMatch(/^First[^]*Last$/);
  expect(text).not.toContain('Menu');
});
