const timestamp = '2026-01-02T03:04:05.000Z';
const text = (text) => ({ type: 'text', text });

export const IMAGE = Buffer.from('not quite a picture');

export const pi = {
  header: { type: 'session', version: 3, id: 'pi-session', timestamp, cwd: '/project' },
  entry: (id, parentId, fields) => ({ id, parentId, timestamp, ...fields }),
  said: (id, parentId, message) => pi.entry(id, parentId, { type: 'message', message }),
  prompt: (id, parentId, content) => pi.said(id, parentId, { role: 'user', content }),
};

export const PI = [
  pi.header,
  pi.entry('m', null, { type: 'model_change', provider: 'other', modelId: 'big' }),
  pi.prompt('a', 'm', [
    text('look'),
    { type: 'image', mimeType: 'image/png', data: IMAGE.toString('base64') },
  ]),
  pi.said('b', 'a', {
    role: 'assistant',
    provider: 'other',
    model: 'big',
    stopReason: 'toolUse',
    usage: { input: 5, output: 2, cacheRead: 1, cacheWrite: 0, cost: { total: 0.5 } },
    content: [
      { type: 'thinking', thinking: 'hm' },
      { type: 'toolCall', id: 'c1', name: 'read', arguments: { path: 'a.ts' } },
    ],
  }),
  pi.said('c', 'b', { role: 'toolResult', toolCallId: 'c1', toolName: 'read', content: [text('one')] }),
  pi.prompt('left', 'c', 'a dead end'),
  pi.entry('d', 'c', { type: 'branch_summary', fromId: 'left', summary: 'it led nowhere' }),
  pi.entry('e', 'd', { type: 'label', targetId: 'a', label: 'start' }),
  pi.said('f', 'e', { role: 'bashExecution', command: 'make', output: 'no rule\n', exitCode: 2 }),
  pi.entry('g', 'f', { type: 'from_the_future', anything: [1] }),
  pi.entry('h', 'g', { type: 'compaction', summary: 'so far', firstKeptEntryId: 'f', tokensBefore: 9 }),
  pi.entry('i', 'h', { type: 'session_info', name: 'Named' }),
];

export const claude = {
  record: (uuid, parentUuid, fields) => ({
    uuid,
    parentUuid,
    sessionId: 'claude-session',
    cwd: '/project',
    timestamp,
    ...fields,
  }),
  user: (uuid, parent, content, more = {}) =>
    claude.record(uuid, parent, { type: 'user', message: { content }, ...more }),
  piece: (uuid, parent, id, block, output_tokens = 1) =>
    claude.record(uuid, parent, {
      type: 'assistant',
      message: { id, model: 'opus', content: [block], usage: { input_tokens: 7, output_tokens } },
    }),
  call: (id) => ({ type: 'tool_use', id, name: 'Read', input: { file_path: `${id}.ts` } }),
  result: (id) => ({ type: 'tool_result', tool_use_id: id, content: `in ${id}` }),
};

export const CLAUDE = [
  { type: 'summary', summary: 'Of this file', leafUuid: 'a' },
  { type: 'summary', summary: 'Of another', leafUuid: 'elsewhere' },
  claude.user('a', 'absent', 'look'),
  claude.piece('b1', 'a', 'reply-1', { type: 'thinking', thinking: 'hm' }),
  claude.piece('b2', 'b1', 'reply-1', claude.call('x'), 30),
  claude.user('rx', 'b2', [claude.result('x')]),
  claude.piece('b3', 'b2', 'reply-1', claude.call('y')),
  claude.piece('b4', 'b3', 'reply-1', claude.call('z')),
  { type: 'file-history-snapshot', messageId: 'b4' },
  claude.user('rz', 'b4', [claude.result('z')]),
  claude.user('ry', 'b3', [claude.result('y')]),
  claude.record('p', 'ry', { type: 'progress' }),
  claude.piece('c', 'p', 'reply-2', text('done')),
];

export const codex = {
  header: { timestamp, type: 'session_meta', payload: { id: 'codex-thread', timestamp, cwd: '/project' } },
  item: (payload) => ({ timestamp, type: 'response_item', payload }),
  event: (payload) => ({ timestamp, type: 'event_msg', payload }),
  said: (role, text) => codex.item({ type: 'message', role, content: [{ type: 'input_text', text }] }),
};
const usage = { input_tokens: 10, cached_input_tokens: 4, output_tokens: 3 };

export const CODEX = [
  codex.header,
  codex.said('user', '<environment_context>here</environment_context>'),
  codex.said('user', 'look'),
  codex.event({ type: 'user_message', message: 'look' }),
  { timestamp, type: 'turn_context', payload: { model: 'gpt' } },
  codex.item({ type: 'reasoning', summary: [{ type: 'summary_text', text: 'hm' }] }),
  codex.item({ type: 'function_call', call_id: 'x', name: 'shell', arguments: '{"command":["make"]}' }),
  codex.event({ type: 'token_count', info: { total_token_usage: usage, last_token_usage: usage } }),
  codex.item({ type: 'custom_tool_call', call_id: 'y', name: 'apply_patch', input: 'a patch' }),
  codex.item({
    type: 'function_call_output',
    call_id: 'x',
    output: '{"output":"no rule","metadata":{"exit_code":2}}',
  }),
  codex.item({
    type: 'custom_tool_call_output',
    call_id: 'y',
    output: [{ type: 'input_text', text: 'patched' }],
  }),
  codex.said('assistant', 'done'),
];
