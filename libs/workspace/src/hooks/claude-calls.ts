// A tool call and its result with Claude Code's names and fields, which people's hooks expect.
import { isDeepStrictEqual } from 'node:util';
import { isMcpName, type ToolCall, type ToolResult } from '@coppice/protocol';
import { oneLine } from '@coppice/thread';
import {
  BUILT_IN_TOOLS,
  type BuiltInTool,
  hookNamesOf,
  MAX_TIMEOUT_SECONDS,
  parseObject,
  parseShell,
  unwrapCommands,
} from '@coppice/tools';
import picomatch from 'picomatch';

type Fields = Record<string, unknown>;

const REPLACEMENT = { oldText: 'old_string', newText: 'new_string', all: 'replace_all' };

/** By tool: its arguments that have another name there. */
const RENAMED: Readonly<Record<string, Readonly<Record<string, string>>>> = {
  read: { path: 'file_path' },
  write: { path: 'file_path' },
  edit: { path: 'file_path', ...REPLACEMENT },
  bash: { background: 'run_in_background', reason: 'description', unsandboxed: 'dangerouslyDisableSandbox' },
  grep: { ignoreCase: '-i', context: '-C', limit: 'head_limit' },
  task: { title: 'description', role: 'subagent_type' },
};

const HAS_PATH = ['read', 'write', 'edit', 'grep', 'find'];
/** An `updatedInput` without one of these takes it away. A hook can't be expected to repeat what only Coppice has. */
const REMOVABLE = [
  'background',
  'unsandboxed',
  'timeoutSeconds',
  'all',
  'offset',
  'limit',
  'glob',
  'ignoreCase',
  'context',
  'model',
  'role',
];
const MAX_DESCRIPTION_CHARACTERS = 60;

/** Every field that Claude Code always sends is there, since a script that misses one crashes, and so blocks the call. */
export async function claudeInput(
  name: string,
  given: Fields,
  absolute: (path: string) => Promise<string>,
): Promise<Fields> {
  const { path } = given;
  const isPath = HAS_PATH.includes(name) && typeof path === 'string' && !path.startsWith('blob:');
  const input = renamed({ ...given, ...(isPath && { path: await absolute(path) }) }, RENAMED[name]);
  switch (name) {
    case 'bash': {
      const { timeoutSeconds, ...rest } = input;
      return typeof timeoutSeconds === 'number' ? { ...rest, timeout: timeoutSeconds * 1000 } : rest;
    }
    case 'edit': {
      // A guard that was written for one replacement still sees all the text.
      const edits = listOf(given['edits']).map((each) => renamed(each, REPLACEMENT));
      const joined = (key: string): string => edits.map((each) => each[key]).join('\n');
      if (edits.length === 0) return input;
      return { ...input, edits, old_string: joined('old_string'), new_string: joined('new_string') };
    }
    case 'grep': {
      const { filesOnly, ...rest } = input;
      return { ...rest, output_mode: filesOnly ? 'files_with_matches' : 'content' };
    }
    case 'find':
      return { pattern: '**/*', ...input };
    case 'web_fetch':
      return { ...input, prompt: '' };
    case 'task': {
      const { prompt } = given;
      const description = typeof prompt === 'string' ? oneLine(prompt, MAX_DESCRIPTION_CHARACTERS) : '';
      return { description, subagent_type: 'general-purpose', ...input };
    }
    case 'ask_user': {
      const options = listOf(given['choices']).map((label) => ({ label, description: '' }));
      return { questions: [{ question: given['question'], header: '', options, multiSelect: false }] };
    }
    case 'todo':
      return {
        todos: listOf(given['items']).map(({ text, status }) => ({
          content: text,
          status,
          activeForm: text,
        })),
      };
    default:
      return input;
  }
}

/** The reverse of `claudeInput`. The result may hold fields that the tool doesn't take. */
function ownFields(name: string, input: Fields): Fields {
  const names = Object.fromEntries(Object.entries(RENAMED[name] ?? {}).map(([own, theirs]) => [theirs, own]));
  const { timeout, edits, todos, questions, output_mode: mode, ...rest } = renamed(input, names);
  const [asked] = listOf(questions);
  return {
    ...rest,
    ...(typeof timeout === 'number' && { timeoutSeconds: Math.min(timeout / 1000, MAX_TIMEOUT_SECONDS) }),
    ...(typeof mode === 'string' && { filesOnly: mode !== 'content' }),
    ...(Array.isArray(edits) && { edits: listOf(edits).map((each) => renamed(each, names)) }),
    ...(Array.isArray(todos) && {
      items: listOf(todos).map(({ content, status }) => ({ text: content, status })),
    }),
    ...(asked && {
      question: asked['question'],
      choices: listOf(asked['options']).map(({ label }) => label),
    }),
  };
}

/**
 * The arguments that a hook's `updatedInput` stands for. Undefined where it changes nothing that the tool takes. Throws
 * if the change can't be applied.
 */
export function argumentsFrom(
  name: string,
  updated: Fields,
  shown: Fields,
  given: Fields,
): string | undefined {
  const tool = builtInTool(name);
  if (!tool) return isDeepStrictEqual(updated, shown) ? undefined : JSON.stringify(updated);
  const [before, after] = [ownFields(name, shown), ownFields(name, updated)];
  const changed = Object.keys(tool.definition.parameters['properties'] as Fields).filter(
    (key) => (key in after || REMOVABLE.includes(key)) && !isDeepStrictEqual(after[key], before[key]),
  );
  if (changed.length === 0) return undefined;
  const fields = { ...given, ...Object.fromEntries(changed.map((key) => [key, after[key]])) };
  const [first, ...others] = listOf(given['edits']);
  if (!first) return JSON.stringify(fields);
  const { oldText, newText, all, ...rest } = fields;
  if (changed.includes('edits') || !changed.some((key) => key in REPLACEMENT)) return JSON.stringify(rest);
  if (others.length > 0)
    throw new Error('It rewrites a replacement, and this call has several. Make each in a call of its own.');
  const only = {
    oldText: oldText ?? first['oldText'],
    newText: newText ?? first['newText'],
    all: all ?? first['all'],
  };
  return JSON.stringify({ ...rest, edits: [only] });
}

export function claudeResponse(name: string, input: Fields, { text, agentSessionId }: ToolResult): unknown {
  const { file_path: filePath, url, prompt, todos, questions } = input;
  const blocks = [{ type: 'text', text }];
  switch (name) {
    case 'bash':
      return { stdout: text, stderr: '', interrupted: false, isImage: false };
    case 'read':
      return { type: 'text', file: { filePath, content: text } };
    case 'write':
    case 'edit':
      return { filePath, success: true };
    case 'grep':
      return { mode: input['output_mode'], content: text };
    case 'web_fetch':
      return { url, result: text, bytes: Buffer.byteLength(text) };
    case 'task':
      return { status: 'completed', agentId: agentSessionId, prompt, content: blocks };
    case 'todo':
      return { newTodos: todos };
    case 'ask_user':
      return { questions, answers: { [String(listOf(questions)[0]?.['question'])]: text } };
    default:
      return isMcpName(name) ? blocks : { output: text, success: true };
  }
}

/** For a hook's `if`, such as `Bash(git *)` or `Edit(*.ts)`. In doubt, the hook runs. */
export function meetsCondition(
  condition: string,
  call: ToolCall,
  input: Fields,
  projectDir: string,
): boolean {
  const [, tool = '', pattern = '*'] = /^([\w-]+)(?:\((.*)\))?$/s.exec(condition) ?? [];
  // In Claude Code, a rule for Edit covers every tool that changes a file.
  const names = [...hookNamesOf(call.name), ...(call.name === 'write' ? ['Edit'] : [])];
  if (!names.some((name) => name.toLowerCase() === tool.toLowerCase())) return false;
  const { command, file_path: path, url } = input;
  if (call.name === 'bash' && typeof command === 'string') {
    const script = parseShell(command);
    const source = pattern
      .replace(/:\*$/, ' *')
      .replace(/[\\^$.+?()[\]{}|]/g, '\\$&')
      .replace(/ \*$/, '( *)?');
    const expression = new RegExp(`^${source.replaceAll('*', '.*')}$`, 's');
    return (
      !script.complete ||
      unwrapCommands(script).some((words) => words.includes(undefined) || expression.test(words.join(' ')))
    );
  }
  if (typeof url === 'string' && pattern.startsWith('domain:') && URL.canParse(url))
    return picomatch.isMatch(new URL(url).hostname, pattern.slice('domain:'.length));
  if (typeof path !== 'string') return true;
  const glob = pattern.startsWith('//') ? pattern.slice(1) : `/**/${pattern.replace(/^(?:[.~]?\/)/, '')}`;
  return picomatch.isMatch(pattern.startsWith('//') ? path : path.replace(projectDir, ''), glob, {
    dot: true,
  });
}

/** As the tool will take them, so that no spelling of a value hides it from a guard. Empty if the tool refuses them. */
export function fieldsOf({ name, arguments: written }: ToolCall): Fields {
  try {
    const tool = builtInTool(name);
    return (tool ? tool.parse(written) : parseObject(written)) as Fields;
  } catch {
    return {};
  }
}

function builtInTool(name: string): BuiltInTool | undefined {
  return BUILT_IN_TOOLS.find(({ definition }) => definition.name === name);
}

function listOf(value: unknown): Fields[] {
  return Array.isArray(value) ? (value as Fields[]) : [];
}

function renamed(fields: Fields, names: Readonly<Record<string, string>> = {}): Fields {
  return Object.fromEntries(
    Object.entries(fields).map(([key, value]) => [
      Object.hasOwn(names, key) ? (names[key] ?? key) : key,
      value,
    ]),
  );
}
