// Mends the mistakes in a page's tags that would cost its text.

/** These are dropped with all that they hold. */
const FURNITURE_TAG = /<(\/?)(nav|footer|header|aside)(?:\s[^<>]*)?>/gi;
const PAGE_END_TAG = /<\/(?:body|html)\s*>/gi;

/** A menu that is never closed would hold the rest of the page, so its tag is taken out. */
export function withoutUnclosedFurniture(html: string): string {
  const open: Record<string, number[]> = {};
  for (const { 1: slash, 2: name = '', index } of html.matchAll(FURNITURE_TAG)) {
    const starts = (open[name.toLowerCase()] ??= []);
    if (slash) starts.pop();
    else starts.push(index);
  }
  const unclosed = new Set(Object.values(open).flat());
  if (unclosed.size === 0) return html;
  return html.replace(FURNITURE_TAG, (tag, _slash, _name, index: number) =>
    unclosed.has(index) ? ' ' : tag,
  );
}

/** A browser supplies the elements that a page leaves out, and puts what follows the body into it. linkedom doesn't. */
export function withFrame(page: string): string {
  if (/<html[\s>]/i.test(page) && /<body[\s>]/i.test(page))
    return `${page.replace(PAGE_END_TAG, '')}</body></html>`;
  const content = page.replace(/<\/?(?:!doctype|html|head|body)(?:\s[^<>]*)?>/gi, '');
  return `<html><head></head><body>${content}</body></html>`;
}
