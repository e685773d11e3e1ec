import { createHash, randomUUID } from 'node:crypto';
import { ExportFormat, ProblemCode, ToolStatus } from '@coppice/protocol';
import { LEFT_OUT_NOTE } from '@coppice/thread';
import { describe, expect, it } from 'vitest';
import { parse } from 'parse5';
import { reply, sessionOn, useStore } from '../../../test/test-store';
import {
  exported,
  importFile,
  joined,
  prompt,
  records,
  saved,
  sessionOf,
  upload,
} from '../../../test/transcripts';

const result = (callId, fields = {}) => ({
  $case: 'toolResult',
  toolResult: { callId, text: `output of ${callId}`, status: ToolStatus.OK, ...fields },
});

function* elementsOf(node) {
  for (const child of (node.content ?? node).childNodes ?? []) {
    if (child.tagName) yield child;
    yield* elementsOf(child);
  }
}

const textOf = (node) => node.value ?? ((node.content ?? node).childNodes ?? []).map(textOf).join('');

describe('an export', () => {
  const store = useStore('postgres');
  const sessionWith = (...kinds) =>
    sessionOf(
      store,
      kinds.map((kind) => ({ kind })),
    );
  /** Several chunks, and several pages of entries. */
  const longSession = () =>
    sessionWith(...Array.from({ length: 450 }, (_, index) => prompt(`${index} ${'é'.repeat(2000)}`)));

  it('is of the moment at which it began, holds each text once, and changes nothing', async () => {
    const sessionId = await longSession();
    const session = sessionOn(store, sessionId);
    const before = await session.read();
    const quiet = await exported(store, sessionId);
    expect(await session.read()).toEqual(before);
    expect(quiet.match(/é/g).length).toBeLessThan(451 * 2000);

    const responses = store.exports.exportSession({ sessionId, format: ExportFormat.JSONL });
    const first = (await responses.next()).value.chunk;
    await session.turn('meanwhile');
    await store.tree.setLabel({ sessionId, entryId: 440, text: 'late' });
    expect(String(Buffer.concat([first, await joined(responses)]))).toBe(quiet);
  });

  it('fails if its session is deleted meanwhile', async () => {
    const sessionId = await longSession();
    const responses = store.exports.exportSession({ sessionId, format: ExportFormat.JSONL });
    await responses.next();
    await store.sessions.deleteSession({ sessionId });
    await expect(joined(responses)).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
  });

  it("spells an exclusion as pi's edits, to a reply's results too", async () => {
    const sessionId = await sessionWith(
      prompt('go'),
      reply('', ['a', 'b']),
      result('a'),
      result('b'),
      reply('', ['c']),
      result('c'),
    );
    for (const [entryId, restore] of [
      [3, false],
      [2, false],
      [2, true],
    ] as const)
      await store.tree.excludeEntry({ sessionId, entryId, restore });

    const edits = records(await exported(store, sessionId)).filter(({ type }) => type === 'context_edit');
    expect(
      edits.map(({ targetId, replacement }) => [
        targetId,
        replacement?.content.map(({ id, text }) => text ?? id),
      ]),
    ).toEqual([
      ['3', [LEFT_OUT_NOTE]],
      ['2', undefined],
      ['3', undefined],
      ['4', undefined],
      ['2', ['a', 'b']],
      ['3', [LEFT_OUT_NOTE]],
      ['4', ['output of b']],
    ]);
  });

  it('imports with a text that was edited in the file, and with a turn that pi added', async () => {
    const sessionId = await sessionWith(prompt('The password is hunter2, so keep it to yourself.'));
    const file = await exported(store, sessionId);
    const { id: parentId, timestamp } = records(file).at(-1);
    const added = {
      type: 'message',
      id: 'abcd1234',
      parentId,
      timestamp,
      message: { role: 'user', content: 'from pi' },
    };
    const { session } = await importFile(
      store,
      saved(`${file.replace('hunter2', 'gone')}${JSON.stringify(added)}\n`),
    );
    expect(await sessionOn(store, session.id).thread()).toEqual([
      'user: The password is gone, so keep it to yourself.',
      'user: from pi',
    ]);
  });

  it.each([ExportFormat.JSONL, ExportFormat.HTML])(
    'in format %d holds no secret, and no masked version of a file',
    async (format) => {
      const put = (text) => upload(store, Buffer.from(text));
      const changed = async (path, before, after, mayHoldSecret = false) =>
        result(path, {
          fileChanges: [{ path, before: await put(before), after: await put(after), mayHoldSecret }],
        });
      const log = await put('start\npassword: inlongoutput\n');
      const call = { id: 'a', name: 'bash', arguments: JSON.stringify({ command: 'use\ninaread' }) };
      const sessionId = await sessionWith(
        prompt('DB_PASSWORD=inaprompt', [
          { name: 'a.ini', mediaType: 'text/plain', blob: await put('password = inafile') },
        ]),
        result('read', { text: '1\tSIGNING_KEY=inaread', shownPart: { path: 'prod.env' } }),
        {
          $case: 'assistantMessage',
          assistantMessage: {
            parts: [{ part: { $case: 'toolCall', toolCall: call }, providerState: Buffer.from('inaread') }],
          },
        },
        result('a', { text: `The rest is in blob:${log.sha256}`, fullOutput: log }),
        { $case: 'foreignRecord', foreignRecord: { line: Buffer.from('{"password":"inarecord"}') } },
        await changed('plain.ts', 'one', 'two'),
        await changed('app.yml', 'password: inaversion', 'clean'),
        await changed('app.yml', 'clean', 'cleaner'),
        await changed('.netrc', 'inanetrc', 'other'),
        await changed('marked.ts', 'sign("inavariable")', 'sign()', true),
      );
      const file = await exported(store, sessionId, format);
      const decoded = file.match(/[\w+/]{8,}=*/g).map((run) => Buffer.from(run, 'base64').toString());
      expect(
        [file, ...decoded].join().match(/in(a(prompt|file|read|record|version|netrc|variable)|longoutput)/g),
      ).toBeNull();
      expect(decoded).toContainEqual(expect.stringMatching(/^start\npassword: \[masked:/));
      if (format === ExportFormat.HTML) return;

      const results = records(file).flatMap(({ coppice }) => coppice?.body?.toolResult ?? []);
      const kept = results
        .flatMap(({ fileChanges = [] }) => fileChanges)
        .filter(({ before, after }) => before || after);
      expect(kept.map(({ path }) => path)).toEqual(['plain.ts']);
      expect(file.match(/so the export left it out/g)).toHaveLength(4);
      expect(file).toContain(`blob:${results[1].fullOutput.sha256}`);
      const { warnings } = await importFile(store, saved(file));
      expect(warnings.map(({ problem }) => problem)).toEqual(
        Array(4).fill(expect.stringContaining("A rewind won't restore it")),
      );
    },
  );

  it('gives its own session what pi added, once, and as a branch if the session has gone on', async () => {
    const source = await sessionWith(prompt('one'), reply('re: one'));
    await store.tree.setLabel({ sessionId: source, entryId: 1, text: 'first' });
    const fork = sessionOn(
      store,
      (await store.tree.forkSession({ sessionId: source, forkId: randomUUID() })).session.id,
    );
    const continued = (file, id) => {
      const { id: parentId, timestamp } = records(file).at(-1);
      return `${file}${JSON.stringify({ type: 'message', id, parentId, timestamp, message: { role: 'user', content: id } })}\n`;
    };
    const importOwn = (file) => importFile(store, saved(file), 'default', true);

    for (const session of [sessionOn(store, source), fork]) {
      const once = continued(await exported(store, session.sessionId), 'aaaa0001');
      const twice = continued(once, '12345678');
      for (const [file, addedEntries] of [
        [once, 1],
        [once, 0],
        [twice, 1],
      ])
        expect(await importOwn(file)).toMatchObject({
          session: { id: session.sessionId },
          addedEntries,
          leafKept: false,
          warnings: [],
        });
      const thread = ['user: one', 'model: re: one', 'user: aaaa0001', 'user: 12345678'];
      expect(await session.thread()).toEqual(thread);

      await session.turn('here');
      expect(await importOwn(continued(twice, 'aaaa0003'))).toMatchObject({
        addedEntries: 1,
        leafKept: true,
      });
      expect(await session.thread()).toEqual([...thread, 'user: here', 'model: re: here']);
    }
  });

  it('as a page, shows markup, script and escape codes as text wherever they are', async () => {
    const odd = `</template></script></title><!--"'><img src=x onerror=alert(1)>\x1b[2J\u202e`;
    const marked = `${odd}\n\n[a](javascript:alert(1)) ![b](https://example.com/b.png)\n\`\`\`html\n${odd}\n\`\`\``;
    const blob = await upload(store, Buffer.from('<svg onload="alert(1)"/>'));
    const attachments = ['image/svg+xml', odd, 'image/png'].map((mediaType) => ({
      name: odd,
      mediaType,
      blob,
    }));
    const call = {
      id: odd,
      name: odd,
      arguments: JSON.stringify({ [odd]: odd, oldText: odd, newText: odd }),
    };
    const parts = [
      { $case: 'text', text: marked },
      { $case: 'reasoning', reasoning: marked },
      { $case: 'toolCall', toolCall: call },
    ];
    const kinds = [
      prompt(marked, attachments),
      { $case: 'assistantMessage', assistantMessage: { model: odd, parts: parts.map((part) => ({ part })) } },
      result(odd, {
        toolName: odd,
        subject: odd,
        text: odd,
        diff: odd,
        images: attachments,
        fullOutput: blob,
      }),
      { $case: 'note', note: { source: odd, text: odd } },
      { $case: 'compaction', compaction: { summary: marked } },
      { $case: 'directoryChange', directoryChange: { to: odd } },
      { $case: 'foreignRecord', foreignRecord: { type: odd, line: Buffer.from(odd) } },
      { $case: 'label', label: { text: odd } },
    ];
    const sessionId = await sessionOf(
      store,
      kinds.map((kind) => ({ kind })),
      { cwd: odd },
    );
    await store.sessions.renameSession({ sessionId, title: odd });
    const page = await exported(store, sessionId, ExportFormat.HTML);
    const elements = [...elementsOf(parse(page))];
    const named = (tag) => elements.filter(({ tagName }) => tagName === tag);
    const attributes = elements.flatMap(({ attrs }) => attrs);

    expect(page).not.toMatch(/[\x1b\u202e]/);
    expect(attributes.filter(({ name }) => /^(on|src|style)/.test(name))).toEqual([]);
    expect(new Set(attributes.filter(({ name }) => name === 'href').map(({ value }) => value))).toEqual(
      new Set(['https://example.com/b.png']),
    );
    expect(named('img').map(({ attrs }) => attrs.at(-1).value)).toEqual(['image/png', 'image/png']);
    const shown = [...named('title'), ...named('template')].map(textOf);
    expect(shown.filter((text) => text.includes('<img src=x onerror=alert(1)>'))).toHaveLength(
      kinds.length + 1,
    );
    // The blob is there once, whatever refers to it.
    expect(shown).toHaveLength(kinds.length + 2);

    const hashes = (tag) =>
      named(tag).map((node) => `'sha256-${createHash('sha256').update(textOf(node)).digest('base64')}'`);
    expect(hashes('script')).toHaveLength(1);
    expect(named('meta')[1].attrs[1].value).toContain(
      `default-src 'none'; script-src ${hashes('script')}; style-src ${hashes('style')}; img-src blob:;`,
    );
  });
});
