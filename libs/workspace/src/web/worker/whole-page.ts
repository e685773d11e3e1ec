// Converts all of a page in one pass, so the time follows the page's length.
import type { ElementNode } from '@mdream/js';
import { htmlToMarkdown, type Plugin } from '@mdream/js/core';

const BASE_HREF = /<base\s(?:[^<>]*\s)?href\s*=\s*["']?([^\s"'<>]+)/i;
const HIDING_STYLE = /(?:^|[;\s])(?:display\s*:\s*none|visibility\s*:\s*hidden)/i;

export function wholePage(html: string, url: string): string {
  const base = BASE_HREF.exec(html)?.[1];
  const origin = base && URL.canParse(base, url) ? new URL(base, url).href : url;
  return htmlToMarkdown(html, { origin, plugins: [withoutClutter()] });
}

/** The library's own filter also drops whatever has a fixed or absolute position, which can be all of a page. */
function withoutClutter(): Plugin {
  const dropped = new WeakSet<object>();
  const drops = (element: ElementNode): boolean => {
    if ((element.parent && dropped.has(element.parent)) || isClutter(element)) dropped.add(element);
    return dropped.has(element);
  };
  return {
    excludesOverflowSubtree: drops,
    beforeNodeProcess: ({ node }) => ({
      skip: 'name' in node ? drops(node as ElementNode) : Boolean(node.parent && dropped.has(node.parent)),
    }),
  };
}

function isClutter({ name, attributes: { hidden, style = '' }, parent }: ElementNode): boolean {
  if (name === 'nav' || name === 'footer') return true;
  // Only an icon's labels: an `svg` that is never closed holds the rest of the page.
  if (parent?.name === 'svg' && (name === 'title' || name === 'desc')) return true;
  return (hidden !== undefined && hidden !== 'until-found') || HIDING_STYLE.test(style);
}
