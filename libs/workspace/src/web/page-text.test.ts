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
