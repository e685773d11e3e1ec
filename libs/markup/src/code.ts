import hljs from 'highlight.js/lib/common';
import { Html, html, showControls } from './html';

// Some grammars take quadratic time on odd input, so larger code stays plain.
const MAX_HIGHLIGHTED_CHARACTERS = 20_000;
const MAX_HIGHLIGHTED_LINE_CHARACTERS = 500;
const LINES_AT_ONCE = 200;

/** `language` is a name or a file's extension. With one that is unknown, or none, the code stays plain. */
export function renderCode(code: string, language = ''): Html {
  const content = canHighlight(code, language)
    ? new Html(hljs.highlight(showControls(code), { language, ignoreIllegals: true }).value)
    : code;
  return html`<pre class="code"><code>${content}</code></pre>`;
}

/** The markup of each line by itself, though a comment or a string may run over several. */
export function renderCodeLines(lines: readonly string[], language: string): Html[] {
  const rendered: Html[] = [];
  for (let start = 0; start < lines.length; start += LINES_AT_ONCE)
    rendered.push(...renderFewLines(lines.slice(start, start + LINES_AT_ONCE), language));
  return rendered;
}

function renderFewLines(lines: readonly string[], language: string): Html[] {
  const code = lines.map(showControls).join('\n');
  if (!canHighlight(code, language)) return lines.map((line) => html`${line}`);
  const open: string[] = [];
  return hljs
    .highlight(code, { language, ignoreIllegals: true })
    .value.split('\n')
    .map((line) => {
      const reopened = open.join('');
      for (const [tag] of line.matchAll(/<[^>]*>/g)) {
        if (tag.startsWith('</')) open.pop();
        else open.push(tag);
      }
      return new Html(reopened + line + '</span>'.repeat(open.length));
    });
}

export function languageOfPath(path: string): string {
  return /[^./\\]*$/.exec(path.slice(-20))?.[0] ?? '';
}

function canHighlight(code: string, language: string): boolean {
  return (
    hljs.getLanguage(language) !== undefined &&
    code.length <= MAX_HIGHLIGHTED_CHARACTERS &&
    code.split('\n').every((line) => line.length <= MAX_HIGHLIGHTED_LINE_CHARACTERS)
  );
}
