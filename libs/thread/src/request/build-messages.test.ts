import { describe, expect, test } from 'vitest';
import fc from 'fast-check';
import { AssistantMessage, Entry, ReplyPart, StopReason, ToolResult, ToolStatus } from '@coppice/protocol';
import { buildMessages, MODEL_NOTES } from './build-messages';
import { keepEnds } from './model-text';

const TARGET = { model: 'p/m', contextWindow: 1000, withoutReasoning: false };
const SIGNATURE = Uint8Array.of(1, 2, 3);

const entry = ($case, value) => ({ ...Entry.create(), body: { kind: { $case, [$case]: value } } });
const part = ($case, value, rest?) => ({ ...ReplyPart.create(), part: { $case, [$case]: value }, ...rest });
const user = (text) => entry('userMessage', { text, attachments: [] });
const reply = (parts, rest?) =>
  entry('assistantMessage', { ...AssistantMessage.create(), model: 'p/m', parts, ...rest });
const call = (id, written = '{}', name = 'read') => part('toolCall', { id, name, arguments: written });
const result = (callId, text) =>
  entry('toolResult', ToolResult.create({ callId, text, status: ToolStatus.OK }));
const cutShort = (byUser) => entry('runCutShort', { byUser });
const said = (text) => ({ role: 'user', text, attachments: [] });
const build = (context, target?) => buildMessages(context, { ...TARGET, ...target });

test('after a stop between three calls, each has exactly one result, in order', () => {
  const context = [
    user('go'),
    reply([call('a'), call('b'), call('c')]),
    result('b', 'B'),
    cutShort(true),
    result('a', 'A'),
  ];
  expect(build([...context, user('again')]).slice(2)).toEqual([
    {
      role: 'tool',
      results: [
        { callId: 'a', toolName: 'read', text: 'A', isError: false, images: [] },
        { callId: 'b', toolName: 'read', text: 'B', isError: false, images: [] },
        { callId: 'c', toolName: 'read', text: MODEL_NOTES.noResult, isError: true, images: [] },
      ],
    },
    said(MODEL_NOTES.stopped),
    said('again'),
  ]);
});

test('a result without a call becomes text', () => {
  expect(build([result('x', 'found it')])).toEqual([
    said(expect.stringMatching(/^\[Not from the user.*\nfound it$/)),
  ]);
});

test('a stopped reply keeps its text, and the model is told once', () => {
  const stopped = reply([part('text', 'I was say', { incomplete: true })], {
    stopReason: StopReason.STOPPED,
  });
  expect(build([user('go'), stopped, cutShort(true), user('well?')])).toEqual([
    said('go'),
    { role: 'assistant', parts: [{ type: 'text', text: 'I was say' }] },
    said(MODEL_NOTES.stopped),
    said('well?'),
  ]);
});

describe('signed reasoning', () => {
  const signed = (rest?) => [
    user('go'),
    reply([
      part('reasoning', 'hmm', { providerState: SIGNATURE, ...rest }),
      part('text', 'Yes', { providerState: SIGNATURE }),
    ]),
  ];

  test('goes back to the model that wrote it', () => {
    expect(build(signed())[1].parts).toEqual([
      { type: 'reasoning', text: 'hmm', providerState: SIGNATURE },
      { type: 'text', text: 'Yes', providerState: SIGNATURE },
    ]);
  });

  test.each([
    ['for another model', signed(), { model: 'p/other' }],
    ['when it was cut', signed({ incomplete: true }), {}],
    ['after a signature error', signed(), { withoutReasoning: true }],
  ])('is dropped %s', (_, context, target) => {
    expect(build(context, target)[1].parts).toEqual([{ type: 'text', text: 'Yes' }]);
  });
});

const nested = (depth) => `${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`;

test.each([
  ['', {}],
  ['{"path":"a\\u0000\\ud800"}', { path: 'a\uFFFD\uFFFD' }],
  ['{"path":', { invalidArguments: '{"path":' }],
  ['[1]', { invalidArguments: '[1]' }],
  [nested(256), JSON.parse(nested(256))],
  [nested(257), { invalidArguments: nested(257) }],
])('repairs arguments, case %#', (written, input) => {
  expect(build([reply([call('a', written)])], { contextWindow: 100_000 })[1].parts[0].input).toEqual(input);
});

test('an oversized message keeps its two ends, and is whole in a larger window', () => {
  const text = `START${'界'.repeat(10_000)}END`;
  expect(build([user(text)])[0].text).toMatch(/^START界{81}\n\[29511 bytes are left out.*\]\n界{82}END$/);
  expect(build([user(text)], { contextWindow: 32_000 })[0].text).toBe(text);
});

describe('for any stored context', () => {
  const options = { seed: 20_240_607, numRuns: 500 };
  const text = fc.oneof(
    fc.string({ unit: fc.constantFrom('a', ' ', '\n', '\0', '\ud83d', '\ude00', '😀', '界') }),
    fc.constant('😀a'.repeat(900)),
  );
  const id = fc.constantFrom('a', 'b', '', 'c00000001', 'functions.read:0', 'x'.repeat(80));
  const state = fc.record({
    incomplete: fc.nat(5).map((n) => n === 0),
    providerState: fc.constant(SIGNATURE),
  });
  const anyPart = fc.oneof(
    fc.tuple(fc.constantFrom('text', 'reasoning'), text, state).map((given) => part(...given)),
    fc
      .tuple(
        id,
        fc.oneof(
          text,
          fc.json(),
          text.map((a) => JSON.stringify({ a })),
        ),
        text,
      )
      .map((given) => call(...given)),
  );
  const anyReply = fc
    .tuple(
      fc.array(anyPart, { maxLength: 4 }),
      fc.record({
        model: fc.constantFrom('p/m', 'p/other'),
        stopReason: fc.constantFrom(...Object.values(StopReason)),
      }),
    )
    .map((given) => reply(...given));
  const context = fc.array(
    fc.oneof(
      text.map(user),
      anyReply,
      fc.tuple(id, text).map((given) => result(...given)),
      fc.boolean().map(cutShort),
      fc.constant(Entry.create()),
    ),
    { maxLength: 12 },
  );

  test('the request is valid', () => {
    const check = (entries) => {
      const messages = build(entries);
      const callsOf = (message) => (message?.parts ?? []).filter(({ type }) => type === 'call');
      expect(messages[0].role).toBe('user');
      expect(messages.at(-1).role).not.toBe('assistant');
      for (const [index, message] of messages.entries()) {
        const asked = callsOf(messages[index - 1]).map((one) => one.id);
        expect(message.results?.map(({ callId }) => callId) ?? []).toEqual(asked);
        const pieces = message.parts ?? message.results ?? [message];
        expect(pieces.filter(({ type }) => type !== 'reasoning')).not.toEqual([]);
        for (const piece of pieces)
          if (!['call', 'reasoning'].includes(piece.type)) expect(piece.text).toMatch(/\S/);
        const bytes = Buffer.byteLength(
          pieces.map((piece) => piece.text ?? JSON.stringify(piece.input)).join(''),
        );
        expect(bytes).toBeLessThanOrEqual(1500);
      }
      const calls = messages.flatMap(callsOf);
      expect(new Set(calls.map((one) => one.id)).size).toBe(calls.length);
      for (const one of calls)
        expect(`${one.id} ${one.name}`).toMatch(/^([\w-]{1,40}|functions\.[\w-]+:\d+) [\w-]{1,64}$/);
      // JSON escapes exactly NUL and lone surrogates this way.
      expect(JSON.stringify(messages)).not.toMatch(/(?<!\\)\\u(0000|d[89a-f])/);
    };
    fc.assert(fc.property(context, check), options);
  });

  test('what was sent before a reply is sent again unchanged', () => {
    const check = (before, next, after) => {
      const sent = build(before);
      expect(build([...before, next, ...after]).slice(0, sent.length)).toEqual(sent);
    };
    fc.assert(fc.property(context, anyReply, context, check), options);
  });

  test('a cut splits no character, and counts what it leaves out', () => {
    const check = (whole, maxBytes) => {
      fc.pre(Buffer.byteLength(whole) > maxBytes);
      const [, head, missing, tail] = /^(.*)\n\[(\d+) bytes .*\]\n(.*)$/s.exec(keepEnds(whole, maxBytes));
      expect(whole.startsWith(head) && whole.endsWith(tail) && (head + tail).isWellFormed()).toBe(true);
      expect(Buffer.byteLength(head + tail) + Number(missing)).toBe(Buffer.byteLength(whole));
    };
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom('a', 'é', '界', '😀') }), fc.nat(20), check),
      options,
    );
  });
});
