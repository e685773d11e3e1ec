// The thread that turns one page into Markdown: first all of it, and then, unless it is large, its main content.
import { parentPort, workerData } from 'node:worker_threads';
import { Defuddle } from 'defuddle/node';
import { parseHTML } from 'linkedom';
import { withFrame, withoutUnclosedFurniture } from './mend-tags';
import { wholePage } from './whole-page';

/** Finding the main content of this many tags takes seconds. In a table or a list, the time grows with their square. */
const MAX_TAGS_TO_FIND_CONTENT = 20_000;
/** A link's target that is a `data:` URL. It is in angle brackets if it holds a space or a parenthesis. */
const DATA_TARGET = /\]\((?:<data:\w+\/[^\n\]]*?(?<!\\)>|data:\w+\/[^\s\]]*?(?<!\\)(?=[\s)]))/g;

export interface Conversion {
  readonly markdown: string;
  readonly isLast: boolean;
}

const { html: written, url } = workerData as { html: string; url: string };
const html = withoutUnclosedFurniture(written);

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

function report(text: string, isLast: boolean): void {
  // An image that is written into the page would be thousands of tokens that say nothing.
  const markdown = text.replace(DATA_TARGET, '](').trim();
  parentPort?.postMessage({ markdown, isLast } satisfies Conversion);
}

const isLarge = html.split('<', MAX_TAGS_TO_FIND_CONTENT + 2).length > MAX_TAGS_TO_FIND_CONTENT + 1;
report(wholePage(html, url), isLarge);
if (!isLarge) report(await mainContent(), true);
