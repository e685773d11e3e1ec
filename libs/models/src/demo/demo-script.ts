import { type Entry, type ToolResult, ToolStatus } from '@coppice/protocol';

const LINES_QUOTED = 12;
const NAMES_LISTED = 30;

export interface DemoStep {
  readonly text: string;
  readonly call?: { readonly name: string; readonly arguments: object };
}

/** A tool call, and how to report what it returned. */
interface DemoCall extends Required<DemoStep> {
  report(output: string): string;
}

/** The next step of a look around the directory, decided from the latest prompt and the results since. */
export function nextDemoStep(context: readonly Entry[], toolNames: readonly string[]): DemoStep {
  const kinds = context.map(({ body }) => body?.kind);
  const start = kinds.findLastIndex((kind) => kind?.$case === 'userMessage');
  const opening = kinds[start];
  const prompt = opening?.$case === 'userMessage' ? opening.userMessage.text.slice(0, 2000) : '';
  const results = kinds
    .slice(start + 1)
    .flatMap((kind) => (kind?.$case === 'toolResult' ? kind.toolResult : []));
  const resultOf = (name: string): ToolResult | undefined =>
    results.find(({ toolName }) => toolName === name);

  const listing = resultOf('find');
  const names = listing?.status === ToolStatus.OK ? listing.text.split('\n') : [];
  const reports: string[] = [];
  for (const step of planCalls(prompt, names).filter(({ call }) => toolNames.includes(call.name))) {
    const result = resultOf(step.call.name);
    if (!result) return { text: step.text, call: step.call };
    const failed = `The ${step.call.name} tool didn't succeed:\n\n${quote(result.text)}`;
    reports.push(result.status === ToolStatus.OK ? step.report(result.text) : failed);
  }
  return { text: reports.join('\n\n') || 'The read-only tools are turned off, so there is nothing to show.' };
}

function planCalls(prompt: string, names: string[]): DemoCall[] {
  const words = prompt.split(/[\s`"',]+/).map((word) => word.replace(/[.?!:]+$/, ''));
  const named = words.find(
    (word) => (names.includes(word) && !word.endsWith('/')) || /^\w[\w./-]*\/[\w.-]+\.\w+$/.test(word),
  );
  const path = named ?? names.find((name) => /^readme(\.\w+)?$/i.test(name));
  const quoted = /[`"]([^`"\n]+)[`"]/.exec(prompt)?.[1];
  return [
    listFolder,
    ...(path ? [readFile(path)] : []),
    ...(quoted && quoted !== named ? [search(quoted)] : []),
    readHistory,
  ];
}

const listFolder: DemoCall = {
  text: 'Listing the directory.',
  call: { name: 'find', arguments: { pattern: './*' } },
  report: (output) => `At the top of the directory:\n\n${quote(output, NAMES_LISTED)}`,
};

const readFile = (path: string): DemoCall => ({
  text: `Reading ${path}.`,
  call: { name: 'read', arguments: { path, limit: 40 } },
  report: (output) => `${path} begins:\n\n${quote(output.replace(/^ *\d+\t/gm, ''))}`,
});

const search = (pattern: string): DemoCall => ({
  text: `Searching for "${pattern}".`,
  call: { name: 'grep', arguments: { pattern, literal: true, limit: LINES_QUOTED } },
  report: (output) => `A search for "${pattern}" gives:\n\n${quote(output)}`,
});

const readHistory: DemoCall = {
  text: 'Reading the latest commits.',
  call: { name: 'git', arguments: { command: 'log', options: ['--oneline', '-n5'] } },
  report: (output) => `The latest commits:\n\n${quote(output)}`,
};

function quote(output: string, maxLines = LINES_QUOTED): string {
  const lines = output.trimEnd().split(/\r?\n/);
  const shown = lines.length > maxLines ? [...lines.slice(0, maxLines), '...'] : lines;
  return shown.map((line) => `    ${line.slice(0, 200).toWellFormed()}`.trimEnd()).join('\n');
}
