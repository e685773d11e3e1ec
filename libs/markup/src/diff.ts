import { type Html, html } from './html';

const HUNK_HEADING = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;

/** A unified diff, or anything like one, with a class on each line. */
export function renderDiff(diff: string): Html {
  // Within a hunk, a line that begins with `--- ` is a removed one and names no file.
  let [oldLeft, newLeft] = [0, 0];
  const classOf = (line: string): string => {
    const heading = HUNK_HEADING.exec(line);
    if (heading) [oldLeft, newLeft] = [Number(heading[1] ?? 1), Number(heading[2] ?? 1)];
    if (line.startsWith('@@') || line.startsWith('\\')) return 'hunk';
    if (oldLeft <= 0 && newLeft <= 0 && /^(---|\+\+\+|\*\*\*|diff) /.test(line)) return 'file';
    if (!line.startsWith('+')) oldLeft--;
    if (!line.startsWith('-')) newLeft--;
    return line.startsWith('+') ? 'added' : line.startsWith('-') ? 'removed' : 'same';
  };
  const lines = diff.replace(/\r?\n$/, '').split(/\r?\n/);
  const spans = lines.map((line) => html`<span class="${classOf(line)}">${`${line}\n`}</span>`);
  return html`<pre class="code diff"><code>${spans}</code></pre>`;
}
