import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import MarkdownIt from 'markdown-it';

const root = fileURLToPath(new URL('../..', import.meta.url));
const manual = readdirSync(join(root, 'docs'), { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.md'))
  .map((name) => join(root, 'docs', name));
const pages = [join(root, 'README.md'), join(root, 'CHANGELOG.md'), ...manual];

const markdown = new MarkdownIt({ html: true });

/** Each link or image that isn't a URL, with the file and the anchor that it points to. */
function relativeLinks(page: string, text = readFileSync(page, 'utf8')) {
  return markdown
    .parse(text, {})
    .flatMap(({ children }) => children ?? [])
    .map((token) => String(token.attrGet('href') ?? token.attrGet('src') ?? ''))
    .filter((link) => link !== '' && !URL.canParse(link))
    .map((link) => {
      const [path, anchor] = decodeURI(link).split('#');
      return { link, anchor, file: path ? resolve(dirname(page), path) : page };
    });
}

const anchorsByPage = new Map<string, Set<string>>();

/** The anchors that GitHub gives a page's headings. A repeated one gets a number. */
function anchorsOf(page: string): Set<string> {
  const known = anchorsByPage.get(page);
  if (known) return known;
  const anchors = new Set<string>();
  const tokens = markdown.parse(readFileSync(page, 'utf8'), {});
  for (const { children } of tokens.filter((_, index) => tokens[index - 1]?.type === 'heading_open')) {
    const title = (children ?? []).map(({ content }) => content).join('');
    const slug = title
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-');
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  anchorsByPage.set(page, anchors);
  return anchors;
}

function brokenLinks(page: string, text?: string): string[] {
  return relativeLinks(page, text)
    .filter(
      ({ file, anchor }) =>
        !existsSync(file) || (anchor && file.endsWith('.md') && !anchorsOf(file).has(anchor)),
    )
    .map(({ link }) => `${relative(root, page)}: ${link}`);
}

test('every relative link in the docs leads to a file, and to a heading if it names one', () => {
  expect(pages.flatMap((page) => brokenLinks(page))).toEqual([]);
});

test('a missing file, heading or image counts as broken, and a URL or code does not', () => {
  const text =
    '[a](gone.md) [b](docs/README.md#gone) [c](#gone) ![d](gone.png) ' +
    '[e](docs/README.md#start) [f](https://example.com/gone.md) `[g](gone.md)`';

  expect(brokenLinks(join(root, 'README.md'), text)).toEqual(
    ['gone.md', 'docs/README.md#gone', '#gone', 'gone.png'].map((link) => `README.md: ${link}`),
  );
});

test("the manual's index lists every page", () => {
  const index = join(root, 'docs/README.md');
  const listed = relativeLinks(index).map(({ file }) => file);

  expect(manual.filter((page) => page !== index && !listed.includes(page))).toEqual([]);
});
