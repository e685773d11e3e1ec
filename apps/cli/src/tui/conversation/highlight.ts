import { common, createLowlight } from 'lowlight';
import type { Paint, PaintName, Theme } from '../theme';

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
