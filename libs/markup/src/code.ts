import hljs from 'highlight.js/lib/common';
import { Html, html, showControls } from './html';

// Some grammars take quadratic time on odd input, so larger code stays plain.
const MAX_HIGHLIGHTED_CHARACTERS = 20_000;
const MAX_HIGHLIGHTED_LINE_CHARACTERS = 500;

/** `language` is a name or a file's extension. With one that is unknown, or none, the code stays plain. */
export function renderCode(code: string, language = ''): Html {
  const content = canHighlight(code, language)
    ? new Html(hljs.highlight(showControls(code), { language, ignoreIllegals: true }).value)
    : code;
  return html`<pre class="code"><code>${content}</code></pre>`;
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
