// The thread that turns one page into Markdown: first all of it, and then, unless it is large, its main content.
import { parentPort, workerData } from 'node:worker_threads';
import { htmlToMarkdown } from '@mdream/js/core';
import { filterPlugin } from '@mdream/js/plugins';
import { Defuddle } from 'defuddle/node';
import { parseHTML } from 'linkedom';

/** Finding the main content takes seconds for this many, and in a table or a list grows with their square. */
const MAX_TAGS_TO_FIND_CONTENT = 20_000;

export interface Conversion {
  readonly markdown: string;
  readonly isLast: boolean;
}

const { html, url } = workerData as { html: string; url: string };

/** One pass, whose time follows the page's length. */
function wholePage(): string {
  return htmlToMarkdown(html, {
    origin: url,
    plugins: [filterPlugin({ exclude: ['nav', 'footer', 'svg'] })],
  });
}

async function mainContent(): Promise<string> {
  // Defuddle expects these three, as a browser has them.
  const { document } = parseHTML(withFrame(html));
  Object.assign(document, { URL: url, styleSheets: [] });
  Object.assign(document.defaultView ?? {}, { getComputedStyle: () => ({ display: '' }) });

  const { title, content } = await Defuddle(document, url, {
    markdown: true,
    // With it, the library asks other services about pages of some sites, past every rule of domains.
    useAsync: false,
    fetch: () => Promise.reject(new Error('Nothing more is fetched.')),
  });
  const text = content.trim();
  return text && [title && `# ${title}`, text].filter(Boolean).join('\n\n');
}

/** A browser supplies the elements that a page leaves out, and linkedom doesn't. */
function withFrame(page: string): string {
  if (/<html[\s>]/i.test(page) && /<body[\s>]/i.test(page)) return page;
  const content = page.replace(/<\/?(?:!doctype|html|head|body)(?:\s[^<>]*)?>/gi, '');
  return `<html><head></head><body>${content}</body></html>`;
}

function report(text: string, isLast: boolean): void {
  // An image that is written into the page would be thousands of tokens that say nothing.
  const markdown = text.replace(/\]\(<?data:[^)\]]*\)/g, ']()').trim();
  parentPort?.postMessage({ markdown, isLast } satisfies Conversion);
}

const isLarge = html.split('<', MAX_TAGS_TO_FIND_CONTENT + 2).length > MAX_TAGS_TO_FIND_CONTENT + 1;
report(wholePage(), isLarge);
if (!isLarge) report(await mainContent(), true);
