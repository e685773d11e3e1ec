import { Markdown, type MarkdownTheme } from '@earendil-works/pi-tui';
import { common, createLowlight } from 'lowlight';
import { cells, type Paint, type PaintName, type Theme } from '../theme';
import { Block, type RenderContext } from './block';

/** Past this, one paragraph could keep the parser busy for seconds. */
const LONGEST_PARSED = 60_000;
const FENCE = /^\s*(`{3,}(?=[^`]*$)|~{3,})/;
/** What may belong to the list or the paragraph before it, despite a blank line. */
const CONTINUATION = /^(\s|\d+[.)]\s)/;

/** Markdown that grows at its end. Only the last section is parsed again for each new piece. */
export class GrowingMarkdown {
  #sections: { text: string; block: Block }[] = [];

  rows(text: string, context: RenderContext): string[] {
    this.#sections = sectionsOf(text).map((section, index) => {
      const known = this.#sections[index];
      return known?.text === section
        ? known
        : { text: section, block: new Block((now) => drawn(section, now)) };
    });
    return this.#sections.flatMap(({ block }, index) => [...(index > 0 ? [''] : []), ...block.rows(context)]);
  }
}

/** Cuts at the blank lines after which nothing earlier can change. */
function sectionsOf(text: string): string[] {
  const sections: string[][] = [[]];
  let fence = '';
  let followsBlank = false;
  for (const line of text.split(/\r?\n/)) {
    const isBlank = line.trim() === '';
    if (followsBlank && !fence && !isBlank && !CONTINUATION.test(line)) sections.push([]);
    sections.at(-1)?.push(line);
    const mark = FENCE.exec(line)?.[1] ?? '';
    if (!fence) fence = mark;
    else if (mark.startsWith(fence) && line.trim() === mark) fence = '';
    followsBlank = isBlank;
  }
  return sections.map((lines) => lines.join('\n').replace(/^\n+/, '').trimEnd()).filter(Boolean);
}

function drawn(section: string, { theme, width }: RenderContext): string[] {
  if (section.length > LONGEST_PARSED) return theme.wrap(section, width);
  try {
    return new Markdown(cells(section), 0, 0, markdownTheme(theme)).render(width).map((row) => row.trimEnd());
  } catch (error) {
    // Quotes or lists nested deeper than the parser's stack.
    if (error instanceof RangeError) return theme.wrap(section, width);
    throw error;
  }
}

function markdownTheme(theme: Theme): MarkdownTheme {
  const { bold, italic, strikethrough, underline, dim, cyan, blue } = theme;
  const plain = (text: string): string => text;
  return {
    ...{ bold, italic, strikethrough, underline },
    heading: cyan,
    link: blue,
    linkUrl: dim,
    code: (text) => (theme.hasColour ? cyan(text) : `\`${text}\``),
    codeBlock: plain,
    codeBlockBorder: dim,
    // With no indent, code can be copied as it stands.
    codeBlockIndent: '',
    quote: plain,
    quoteBorder: dim,
    hr: dim,
    listBullet: dim,
    highlightCode: (code, language) => highlightedLines(theme, code, language),
  };
}

type Highlighter = ReturnType<typeof createLowlight>;
type Node = ReturnType<Highlighter['highlight']>['children'][number];

const LONGEST_HIGHLIGHTED = 30_000;

const SCOPES: readonly (readonly [PaintName, readonly string[]])[] = [
  ['dim', ['comment', 'quote', 'meta']],
  ['magenta', ['keyword', 'selector-tag', 'name']],
  ['green', ['string', 'regexp', 'addition']],
  ['yellow', ['number', 'literal', 'symbol', 'bullet']],
  ['blue', ['title', 'section', 'selector-class', 'selector-id']],
  ['cyan', ['type', 'built_in', 'attr', 'attribute', 'variable']],
  ['red', ['deletion']],
];
const PAINTS = new Map(SCOPES.flatMap(([paint, scopes]) => scopes.map((scope) => [`hljs-${scope}`, paint])));

let highlighter: Highlighter | undefined;

/** Each line is painted by itself, so that it can be wrapped or redrawn alone. */
export function highlightedLines(theme: Theme, code: string, fenceInfo = ''): string[] {
  const language = /^[\w#+-]+/.exec(fenceInfo)?.[0];
  if (!language || code.length > LONGEST_HIGHLIGHTED) return code.split('\n');
  highlighter ??= createLowlight(common);
  if (!highlighter.registered(language)) return code.split('\n');
  const painted = (node: Node, paint?: Paint): string => {
    if (node.type === 'text')
      return paint ? node.value.replace(/[^\n]+/g, (text) => paint(text)) : node.value;
    if (node.type !== 'element') return '';
    const name = PAINTS.get(String([node.properties['className']].flat()[0]));
    return node.children.map((child) => painted(child, name ? theme[name] : paint)).join('');
  };
  const { children } = highlighter.highlight(language, code);
  return children
    .map((node) => painted(node))
    .join('')
    .split('\n');
}
