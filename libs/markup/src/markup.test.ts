import { expect, test } from 'vitest';
import fc from 'fast-check';
import { parseFragment } from 'parse5';
import { html, renderCode, renderCodeLines, renderDiff, renderMarkdown } from '.';

const TAGS = /^(div|p|br|hr|h[1-6]|[uo]l|li|a|em|strong|s|code|pre|span|blockquote|t(able|head|body|r|h|d))$/;

function* elementsOf(node) {
  for (const child of node.childNodes ?? []) {
    if (child.tagName) yield child;
    yield* elementsOf(child);
  }
}

test('no text makes an element, an attribute or a link of its own, or hides a control', () => {
  const pieces = [
    '<script>',
    '<img src=x onerror=a>',
    '"',
    "'",
    '\n',
    '\n\n',
    '```html\n',
    '```diff\n',
    '```"><b ',
    '`',
    '[a](',
    '![a](',
    ')',
    '<',
    '>',
    'javascript:a',
    'JaVa&#115;cript:a',
    'data:text/html,a',
    'https://a.example',
    ' "t"',
    '\x1b[2J',
    '&#x202e;',
    '|a|\n|-:|\n',
    '    ',
  ];
  const texts = fc.array(fc.constantFrom(...pieces), { maxLength: 14 }).map((list) => list.join(''));
  fc.assert(
    fc.property(texts, (text) => {
      const all = html`<p title="${text}">${text}</p>
        ${renderMarkdown(text)}${renderCode(text, 'html')}${renderDiff(text)}`;
      expect(String(all)).not.toMatch(/[\x1b\u202e]/);
      for (const { tagName, attrs } of elementsOf(parseFragment(String(all)))) {
        expect(tagName).toMatch(TAGS);
        for (const { name, value } of attrs)
          expect(`${name}=${value}`).toMatch(/^((class|title|target|rel)=|href=https:)/);
      }
    }),
    { seed: 28, numRuns: 400 },
  );
});

test('code is highlighted in a language that is known, unless it is huge', () => {
  expect(String(renderMarkdown('```TS\nconst a = 1;\n```'))).toContain(
    '<span class="hljs-keyword">const</span>',
  );
  for (const plain of [renderCode('const a', 'constructor'), renderCode('const a;'.repeat(5000), 'ts')])
    expect(String(plain)).not.toContain('<span');
});

test("a file's name is no link, and a column is aligned by a class", () => {
  const source = String(renderMarkdown('| setup.py |\n|--:|\n| https://a.example |'));
  expect(source).toContain('<th class="align-right">setup.py</th>');
  expect(source).toContain('<a href="https://a.example" target="_blank" rel="noopener noreferrer">');
});

test('a removed SQL comment is told from the name of a file, with any line ends', () => {
  const lines = [
    '--- a/q.sql',
    '+++ b/q.sql',
    '@@ -1,2 +1,2 @@',
    '--- old',
    ' same',
    '+++ new',
    '--- a/next',
  ];
  const source = String(renderDiff(lines.join('\n')));
  expect([...source.matchAll(/<span class="(\w+)"/g)].map(([, name]) => name).join(' ')).toBe(
    'file file hunk removed same added file',
  );
  expect(String(renderDiff(`${lines.join('\r\n')}\r\n`))).toBe(source);
});

test('a long text is escaped like a short one, wherever its slices end', () => {
  const unit = '😀<\r\n\x01a';
  expect(String(html`${unit.repeat(70_000)}`) === String(html`${unit}`).repeat(70_000)).toBe(true);
});

test('each highlighted line is whole markup, and its text stays text', () => {
  const lines = ['/* <b>', 'two */ x\r'];
  expect(renderCodeLines(lines, 'ts').map(String)).toEqual([
    '<span class="hljs-comment">/* &lt;b&gt;</span>',
    '<span class="hljs-comment">two */</span> x\\u000d',
  ]);
  expect(renderCodeLines(lines, 'unknown').map(String)).toEqual(['/* &lt;b&gt;', 'two */ x\\u000d']);
});
