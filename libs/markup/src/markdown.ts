import MarkdownIt from 'markdown-it';
import { renderCode } from './code';
import { renderDiff } from './diff';
import { Html, html, showControls } from './html';

/** Larger text is shown as it was written. */
const MAX_MARKDOWN_CHARACTERS = 500_000;

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true });
// Else a file's name, such as `setup.py`, would become a link to a site.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);
// Showing a text must fetch nothing, so an image stays a link.
parser.disable('image');

parser.renderer.rules.fence = (tokens, index) => {
  const { content = '', info = '' } = tokens[index] ?? {};
  const [language = ''] = info.trim().toLowerCase().split(/\s/, 1);
  return String(['diff', 'patch'].includes(language) ? renderDiff(content) : renderCode(content, language));
};
parser.renderer.rules.code_block = (tokens, index) => String(renderCode(tokens[index]?.content ?? ''));

parser.core.ruler.push('attributes', ({ tokens }) => {
  for (const token of tokens) {
    // A strict content security policy forbids the `style` that aligns a column.
    const alignment = token.attrGet('style');
    if (alignment) token.attrs = [['class', String(alignment).replace('text-align:', 'align-')]];
    for (const child of token.children ?? []) {
      if (child.type !== 'link_open') continue;
      // An empty one would lead to the page itself.
      if (child.attrGet('href') === '') child.attrs = [];
      child.attrSet('target', '_blank');
      child.attrSet('rel', 'noopener noreferrer');
    }
  }
});

/** Markup in the text stays text, and a link can lead only to the web or to mail. */
export function renderMarkdown(text: string): Html {
  if (text.length > MAX_MARKDOWN_CHARACTERS) return renderCode(text);
  // Afterwards, since an entity can spell a control.
  return html`<div class="markdown">${new Html(showControls(parser.render(text)))}</div>`;
}
