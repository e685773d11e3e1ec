// Runs in the exported page. Entries come rendered, in templates; all else is set as text, never as markup.
const ROW_PX = 26;
const SHOWN_AT_ONCE = 150;
const MAX_GUTTER_LEVELS = 8;
const FILTERS = {
  conversation: (node) => (node.role === 'message' || node.role === 'mark') && !node.isToolWork,
  tools: (node) => node.role === 'message' || node.role === 'mark',
  prompts: (node) => node.kind === 'user-message',
  labelled: () => false,
  all: () => true,
};

const [thread, tree, rowBox, search, filter, unfold] = [
  'thread',
  'tree',
  'rows',
  'search',
  'filter',
  'unfold',
].map((id) => document.getElementById(id));
const root = { id: 0, children: [] };
const nodes = readNodes();
const savedLeaf = nodes.get(Number(thread.dataset.leaf)) ?? root;
const savedPath = new Set(pathTo(savedLeaf));
const blobUrls = new Map();
/** The branch that is being read, and the entry in it that was asked for. */
let view = { path: [...savedPath], onPath: savedPath, target: undefined };
let rows = [];

function readNodes() {
  const found = new Map();
  for (const template of document.querySelectorAll('template[data-entry]')) {
    const node = { ...JSON.parse(template.dataset.entry), content: template.content, children: [] };
    node.parent = found.get(node.parentId) ?? root;
    node.parent.children.push(node);
    found.set(node.id, node);
    if (found.has(node.label?.targetId)) found.get(node.label.targetId).name = node.label.text;
  }
  return found;
}

function pathTo(leaf) {
  const path = [];
  for (let node = leaf; node !== root; node = node.parent) path.push(node);
  return path.reverse();
}

/** The session's own leaf if it lies below, or else the end of the newest branch. */
function leafBelow(start) {
  if (savedPath.has(start)) return savedLeaf;
  let leaf = start;
  for (let next = start; next; next = branchesOf(next).at(-1)) leaf = next;
  return leaf;
}

function branchesOf(node) {
  return (node.branches ??= node.children.filter(({ role }) => role !== 'aside'));
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function searchWords() {
  return search.value.toLowerCase().split(/\s+/).filter(Boolean);
}

// The tree

function listRows() {
  const words = searchWords();
  const passes = (node) => Boolean(node.name) || FILTERS[filter.value](node);
  const matches = (node) => {
    node.text ??= `${node.name ?? ''} ${node.content.textContent}`.toLowerCase();
    return words.every((word) => node.text.includes(word));
  };
  // The usual filter hides tool output only to keep the list short, so a search looks there too.
  const isSearched = filter.value === 'conversation' ? (node) => passes(node) || node.isToolWork : passes;
  rows = layOut(words.length > 0 ? (node) => isSearched(node) && matches(node) : passes);
  const [one, many] = words.length > 0 ? ['match', 'matches'] : ['entry', 'entries'];
  document.getElementById('count').value =
    `${rows.length.toLocaleString()} ${rows.length === 1 ? one : many}`;
  rowBox.style.height = `${rows.length * ROW_PX}px`;
  drawRows();
}

/** Indents only at forks, and puts the session's active path first. */
function layOut(isListed) {
  const listedAbove = new Map([[root, root]]);
  const children = new Map([[root, []]]);
  for (const node of nodes.values()) {
    const above = listedAbove.get(node.parent);
    listedAbove.set(node, isListed(node) ? node : above);
    if (listedAbove.get(node) !== node) continue;
    children.get(above)[savedPath.has(node) ? 'unshift' : 'push'](node);
    children.set(node, []);
  }
  const laidOut = [];
  for (const pending = [{ node: root, levels: [] }]; pending.length > 0;) {
    const row = pending.pop();
    if (row.node !== root) laidOut.push(row);
    const siblings = children.get(row.node);
    const levels = siblings.length > 1 ? row.levels.slice(1 - MAX_GUTTER_LEVELS) : row.levels;
    for (const [index, node] of siblings.toReversed().entries()) {
      const [branch, below] = siblings.length === 1 ? [''] : index === 0 ? ['└ ', '  '] : ['├ ', '│ '];
      pending.push({ node, gutter: levels.join('') + branch, levels: below ? [...levels, below] : levels });
    }
  }
  return laidOut;
}

/** Only the rows in sight exist. One that stays keeps its element, and so the focus. */
function drawRows() {
  const first = Math.max(0, Math.floor(tree.scrollTop / ROW_PX) - 10);
  const inSight = rows.slice(first, first + Math.ceil(innerHeight / ROW_PX) + 20);
  const links = inSight.map((row, index) => (row.link ??= rowLink(row, first + index)));
  for (const old of [...rowBox.children]) if (!links.includes(old)) old.remove();
  for (const [index, { node, link }] of inSight.entries()) {
    if (rowBox.children[index] !== link) rowBox.insertBefore(link, rowBox.children[index] ?? null);
    link.classList.toggle('elsewhere', !view.onPath.has(node));
    link.ariaCurrent = String(node === view.target);
  }
}

function rowLink({ node, gutter }, index) {
  const link = element(
    'a',
    { href: `#${node.id}`, className: `row ${node.kind}`, title: node.preview },
    element('span', { className: 'gutter' }, gutter),
    element('span', { className: 'dot' }),
    node.name && element('span', { className: 'tag' }, node.name),
    element('span', { className: 'preview' }, node.preview || node.kind),
  );
  link.style.top = `${index * ROW_PX}px`;
  return link;
}

// The thread

function show(target) {
  const path = target ? pathTo(leafBelow(target)) : [...savedPath];
  view = { path, onPath: new Set(path), target, excluded: new Set() };
  for (const { exclusion } of path)
    if (exclusion) view.excluded[exclusion.excluded ? 'add' : 'delete'](exclusion.targetId);

  const isQuiet = (node) => node.role === 'bookkeeping' && !node.name && branchesOf(node.parent).length < 2;
  const shown = path.filter((node) => node === target || filter.value === 'all' || !isQuiet(node));
  const first = Math.max(0, shown.indexOf(target) - 30);
  thread.replaceChildren(
    ...moreButton(shown.slice(0, first), 'earlier'),
    ...shown.slice(first, first + SHOWN_AT_ONCE).map(article),
    ...moreButton(shown.slice(first + SHOWN_AT_ONCE), 'later'),
  );
  if (shown.length === 0) thread.append(element('p', { className: 'remark' }, 'This thread is empty.'));
  const reached = thread.querySelector('.target');
  reached?.scrollIntoView();
  const match = markMatches().find(({ startContainer }) => reached?.contains(startContainer));
  if (match) bringIntoSight(match);
  drawRows();
}

/** Long output scrolls by itself, within the thread. */
function bringIntoSight({ startContainer, startOffset, endOffset }) {
  const range = new Range();
  range.setStart(startContainer, startOffset);
  range.setEnd(startContainer, endOffset);
  for (const box of [startContainer.parentElement.closest('pre'), thread].filter(Boolean)) {
    const belowTopPx = range.getBoundingClientRect().top - box.getBoundingClientRect().top;
    box.scrollTop += Math.max(0, belowTopPx - box.clientHeight / 2);
  }
}

function moreButton(rest, side) {
  if (rest.length === 0) return [];
  const button = element(
    'button',
    { className: 'more' },
    `Show ${side} entries (${rest.length.toLocaleString()})`,
  );
  button.onclick = () => {
    const [belowPx, topPx] = [thread.scrollHeight - thread.scrollTop, thread.scrollTop];
    const pieces =
      side === 'earlier'
        ? [...moreButton(rest.slice(0, -SHOWN_AT_ONCE), side), ...rest.slice(-SHOWN_AT_ONCE).map(article)]
        : [...rest.slice(0, SHOWN_AT_ONCE).map(article), ...moreButton(rest.slice(SHOWN_AT_ONCE), side)];
    button.replaceWith(...pieces);
    thread.scrollTop = side === 'earlier' ? thread.scrollHeight - belowPx : topPx;
    markMatches();
  };
  return [button];
}

function article(node) {
  const content = document.importNode(node.content, true);
  for (const holder of content.querySelectorAll('[data-blob]'))
    holder[holder.localName === 'img' ? 'src' : 'href'] = blobUrl(holder.dataset);
  const words = node === view.target ? searchWords() : [];
  for (const fold of content.querySelectorAll('details'))
    fold.open =
      unfold.ariaPressed === 'true' || words.some((word) => fold.textContent.toLowerCase().includes(word));
  const className = `${node.kind} ${node === view.target ? 'target' : ''}`;
  return element('article', { className }, heading(node), content);
}

function heading(node) {
  const speaker = node.kind === 'user-message' ? 'User' : !node.isToolWork && node.model;
  const siblings = branchesOf(node.parent);
  const at = siblings.indexOf(node);
  const next = siblings[(at + 1) % siblings.length];
  const when = new Date(node.at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
  const parts = [
    speaker && element('b', {}, speaker),
    node.name && element('span', { className: 'tag' }, node.name),
    view.excluded.has(node.id) && element('span', { className: 'trouble' }, 'left out of the context'),
    at >= 0 &&
      siblings.length > 1 &&
      element('a', { href: `#${next.id}`, className: 'branch' }, `branch ${at + 1} of ${siblings.length} ›`),
  ];
  const link = element('a', { href: `#${node.id}`, className: 'when' }, `${when} · #${node.id}`);
  return parts.some(Boolean) && element('header', {}, ...parts, link);
}

function blobUrl({ blob, type = 'application/octet-stream' }) {
  const key = `${blob} ${type}`;
  if (!blobUrls.has(key)) {
    const binary = atob(document.getElementById(`blob-${blob}`).content.textContent);
    const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
    blobUrls.set(key, URL.createObjectURL(new Blob([bytes], { type })));
  }
  return blobUrls.get(key);
}

function markMatches() {
  const words = searchWords().filter((word) => word.length > 1);
  const pattern = new RegExp(
    words.map((word) => word.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')).join('|'),
    'gi',
  );
  const marks = new Highlight();
  const walker = document.createTreeWalker(thread, NodeFilter.SHOW_TEXT);
  for (let text; words.length > 0 && (text = walker.nextNode());) {
    for (const { index, 0: match } of text.data.matchAll(pattern)) {
      const range = {
        startContainer: text,
        startOffset: index,
        endContainer: text,
        endOffset: index + match.length,
      };
      marks.add(new StaticRange(range));
    }
  }
  CSS.highlights.set('match', marks);
  return [...marks];
}

// The controls

function followAddress() {
  show(nodes.get(Number(location.hash.slice(1))));
  document.getElementById('sidebar').ariaPressed = 'false';
  const topPx = rows.findIndex(({ node }) => node === view.target) * ROW_PX;
  if (topPx >= 0 && (topPx < tree.scrollTop || topPx > tree.scrollTop + tree.clientHeight - ROW_PX))
    tree.scrollTop = topPx - tree.clientHeight / 2;
}

function toggle(button) {
  button.ariaPressed = String(button.ariaPressed !== 'true');
  return button.ariaPressed === 'true';
}

search.oninput = () => {
  tree.scrollTop = 0;
  listRows();
  markMatches();
};
search.onkeydown = ({ key, shiftKey }) => {
  if (key !== 'Enter' || rows.length === 0) return;
  // The view follows the address a moment later, which quick keys would outrun.
  const at = rows.findIndex(({ node }) => `#${node.id}` === location.hash);
  const { node } = rows.at(shiftKey ? Math.max(at, 0) - 1 : (at + 1) % rows.length);
  if (node === view.target) show(node);
  else location.hash = node.id;
};
filter.onchange = () => {
  listRows();
  followAddress();
};
unfold.onclick = () => {
  const open = toggle(unfold);
  for (const fold of thread.querySelectorAll('details')) fold.open = open;
};
document.getElementById('sidebar').onclick = ({ target }) => toggle(target);
document.getElementById('theme').onclick = () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme
    ? style.colorScheme === 'dark'
    : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = isDark ? 'light' : 'dark';
};
addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target === search) return;
  event.preventDefault();
  search.select();
});
addEventListener('hashchange', followAddress);
addEventListener('resize', drawRows);
tree.onscroll = drawRows;

listRows();
followAddress();
thread.focus();
