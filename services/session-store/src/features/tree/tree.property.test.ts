import { randomUUID } from 'node:crypto';
import { ProblemCode, TreeFilter } from '@coppice/protocol';
import { layOutTree, liveEntries } from '@coppice/thread';
import { describe, expect, test } from 'vitest';
import fc from 'fast-check';
import { newSession, sessionOn, useStore } from '../../../test/test-store';

/** The rules with no care for cost: every fork is a copy, and every question a walk to the root. */
class PlainTree {
  nodes = new Map();
  labels = new Map();
  leafId = 0;
  lastId = 0;

  add(kind, fields = {}) {
    const id = ++this.lastId;
    this.nodes.set(id, { id, parentId: this.leafId, kind, ...fields });
    if (!isAside({ kind })) this.leafId = id;
  }

  pathTo(id) {
    return id === 0 ? [] : [...this.pathTo(this.nodes.get(id).parentId), this.nodes.get(id)];
  }

  get path() {
    return this.pathTo(this.leafId);
  }

  get model() {
    return this.path.findLast(({ kind }) => kind === 'selection')?.model ?? 'fake/coder';
  }

  get context() {
    const isExcluded = ({ id }) => this.path.findLast(({ targetId }) => targetId === id)?.excluded;
    return this.path.filter((node) => node.kind !== 'exclusion' && !isExcluded(node)).map(({ id }) => id);
  }

  copy(tipId?) {
    const nodes = tipId === undefined ? [...this.nodes.values()] : this.pathTo(tipId);
    return Object.assign(new PlainTree(), {
      nodes: new Map(nodes.map((node) => [node.id, node])),
      labels: new Map(this.labels),
      leafId: tipId ?? this.leafId,
      lastId: this.lastId,
    });
  }
}

const isAside = ({ kind }) => kind === 'label' || kind === 'leaf-move';
const isMessage = ({ kind }) => kind.endsWith('-message');
const pick = (items, index) => items[index % items.length];

const MOVES = {
  async turn({ store, sessionId, plain, choice }) {
    const text = `prompt ${plain.lastId}`;
    const model = choice % 4 === 0 ? `fake/model-${plain.lastId}` : undefined;
    await sessionOn(store, sessionId).turn(text, { settings: { model } });
    if (model) plain.add('selection', { model });
    plain.add('user-message', { text });
    plain.add('assistant-message', { text: `re: ${text}` });
  },

  async navigate({ store, sessionId, plain, node }) {
    const { message } = await store.tree.navigate({ sessionId, entryId: node?.id ?? 0 });
    const firstPrompt = [...plain.path, ...plain.nodes.values()].find(({ kind }) => kind === 'user-message');
    expect(message?.text).toBe(
      node ? (node.kind === 'user-message' ? node.text : undefined) : firstPrompt?.text,
    );
    const leafId = !node ? 0 : node.kind === 'user-message' || isAside(node) ? node.parentId : node.id;
    if (leafId === plain.leafId) return;
    plain.leafId = leafId;
    plain.add('leaf-move');
  },

  async label({ store, sessionId, plain, node, choice }) {
    if (!node) return;
    const text = pick(['', 'red', 'green'], choice >> 3);
    await store.tree.setLabel({ sessionId, entryId: node.id, text });
    if (text !== (plain.labels.get(node.id) ?? '')) plain.add('label');
    plain.labels.set(node.id, text);
  },

  async exclude({ store, sessionId, plain, choice }) {
    const target = pick(plain.path.filter(isMessage), choice);
    if (!target) return;
    const restore = choice % 3 === 0;
    await store.tree.excludeEntry({ sessionId, entryId: target.id, restore });
    plain.add('exclusion', { targetId: target.id, excluded: !restore });
  },

  forkTree: (move) => fork(move, undefined, undefined),

  forkAt: ({ node, ...move }) =>
    fork(
      move,
      { $case: 'atEntryId', atEntryId: node?.id ?? 0 },
      !node ? move.plain.leafId : isAside(node) ? node.parentId : node.id,
    ),

  async forkBefore(move) {
    const prompts = [...move.plain.nodes.values()].filter(({ kind }) => kind === 'user-message');
    const prompt = pick(prompts, move.choice);
    if (!prompt) return;
    const { message } = await fork(
      move,
      { $case: 'beforeEntryId', beforeEntryId: prompt.id },
      prompt.parentId,
    );
    expect(message.text).toBe(prompt.text);
  },

  async delete({ store, sessionId, trees }) {
    if (trees.size === 1) return;
    await store.sessions.deleteSession({ sessionId });
    await store.gc.reclaimStorage({ apply: true, writeGraceMinutes: -1 });
    trees.delete(sessionId);
    await expect(store.tree.readTree({ sessionId })).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
  },
};

async function fork({ store, sessionId, plain, trees }, scope, tipId) {
  const forkId = randomUUID();
  trees.set(forkId, plain.copy(tipId));
  return store.tree.forkSession({ sessionId, forkId, scope });
}

async function readPages(store, request) {
  const pages = [await store.tree.readTree(request)];
  while (pages.at(-1).nextCursor)
    pages.push(await store.tree.readTree({ ...request, cursor: pages.at(-1).nextCursor }));
  return pages;
}

async function expectAgreement(store, sessionId, plain, newestFirst) {
  const nodes = [...plain.nodes.values()];
  const filters = new Map([
    [TreeFilter.ALL, () => true],
    [TreeFilter.USER_ONLY, ({ kind }) => kind === 'user-message'],
    [TreeFilter.LABELED_ONLY, ({ id }) => plain.labels.get(id)],
  ]);
  for (const [filter, isShown] of filters) {
    const rows = layOutTree(await readPages(store, { sessionId, filter, newestFirst, limit: 3 }));
    expect(rows.sort((a, b) => a.node.id - b.node.id)).toMatchObject(
      nodes.filter(isShown).map(({ id, parentId, kind, text }) => ({
        shownParentId: plain.pathTo(parentId).findLast(isShown)?.id ?? 0,
        node: {
          ...{ id, parentId, kind, label: plain.labels.get(id) ?? '' },
          onActivePath: plain.path.some((node) => node.id === id),
          ...(text && { preview: text }),
        },
      })),
    );
  }

  const { entries } = await store.sessions.getContext({ sessionId });
  expect(liveEntries(entries).map(({ id }) => id)).toEqual(plain.context);

  let page = await store.tree.readThread({ sessionId, limit: 4 });
  const { leafId, selection, counts } = page.session;
  expect([leafId, selection.model, counts.entries]).toEqual([plain.leafId, plain.model, nodes.length]);
  const thread = page.entries;
  while (page.earlierId) {
    page = await store.tree.readThread({ sessionId, entryId: page.earlierId, limit: 4 });
    thread.unshift(...page.entries);
  }
  expect(thread).toEqual(entries);

  const seen = await store.sql`
    select id from generate_series(0, ${plain.lastId + 1}::bigint) as id where sees_entry(${sessionId}, id)`;
  expect(seen.map(({ id }) => id)).toEqual(nodes.map(({ id }) => id));
}

const moves = fc.array(
  fc.record({
    name: fc.constantFrom(...Object.keys(MOVES), 'turn', 'turn', 'turn', 'turn', 'navigate', 'label'),
    // Mostly the newest, so that forks of forks grow deep.
    session: fc.constantFrom(0, 0, 0, 1, 2, 3),
    choice: fc.noBias(fc.nat(1000)),
  }),
  { minLength: 25, maxLength: 40 },
);

describe('under random moves', () => {
  const store = useStore();

  test("every session's tree and context agree with a plain tree's", async () => {
    const property = fc.asyncProperty(moves, fc.boolean(), async (script, newestFirst) => {
      const trees = new Map([[(await newSession(store)).sessionId, new PlainTree()]]);
      for (const { name, session, choice } of script) {
        const [sessionId, plain] = pick([...trees].reverse(), session);
        const node = pick([undefined, ...plain.nodes.values()], choice);
        await MOVES[name]({ store, trees, sessionId, plain, node, choice });
      }
      for (const [sessionId, plain] of trees) await expectAgreement(store, sessionId, plain, newestFirst);
    });
    await fc.assert(property, {
      seed: 20_261_225,
      numRuns: 15,
      endOnFailure: true,
    });
  });
});
