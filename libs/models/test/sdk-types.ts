import { spawnSync } from 'node:child_process';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { makeTempDir } from '@coppice/testing/servers';

const PACKAGES = fileURLToPath(new URL('../../../node_modules', import.meta.url));
const TSC = join(PACKAGES, 'typescript-native/bin/tsc');
const FLAGS =
  '--singleThreaded --strict --noEmit --skipLibCheck --lib es2022 --module preserve --pretty false'.split(
    ' ',
  );

/** The makers' own SDKs, which pi-ai installs, say what a request may hold. On the wire an enum is its string. */
const TYPES = `
import type { MessageCreateParamsStreaming } from '@anthropic-ai/sdk/resources/beta/messages/messages';
import type { ConverseStreamRequest } from '@aws-sdk/client-bedrock-runtime';
import type { Content, GenerationConfig, Tool, ToolConfig } from '@google/genai';
import type { ChatCompletionCreateParamsStreaming } from 'openai/resources/chat/completions';
import type { ResponseCreateParamsStreaming } from 'openai/resources/responses/responses';

type Wire<T> = T extends string ? \`\${T}\` : T extends object ? { [K in keyof T]: Wire<T[K]> } : T;
type Anthropic = MessageCreateParamsStreaming;
type Bedrock = Omit<ConverseStreamRequest, 'modelId'>;
type Completions = ChatCompletionCreateParamsStreaming;
type Responses = ResponseCreateParamsStreaming;
type Google = Wire<{
  contents: Content[];
  systemInstruction?: Content;
  tools?: Tool[];
  toolConfig?: ToolConfig;
  generationConfig?: GenerationConfig;
}>;
declare function exactly<T>(request: T): void;
`;

/**
 * Compiles each request's body as a value of its type, and returns the errors. With `mayExtend`, a request may have
 * fields that the type lacks, as the providers that borrow another's API add their own.
 */
export function typeErrors(
  requests: { label: string; type: string; body: object; mayExtend?: boolean }[],
): string[] {
  const lines = requests.map(({ type, body, mayExtend }, index) =>
    mayExtend
      ? `const r${index} = ${JSON.stringify(body)} as const; exactly<${type}>(r${index} as Writable<typeof r${index}>);`
      : `exactly<${type}>(${JSON.stringify(body)});`,
  );
  const text = `${lines.join('\n')}\n${TYPES}\ntype Writable<T> = { -readonly [K in keyof T]: Writable<T[K]> };`;
  const cwd = makeTempDir();
  symlinkSync(PACKAGES, join(cwd, 'node_modules'));
  writeFileSync(join(cwd, 'requests.ts'), text);
  const { stdout, stderr } = spawnSync(process.execPath, [TSC, ...FLAGS, 'requests.ts'], {
    cwd,
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
  // An error's further lines are indented.
  const errors = `${stdout}${stderr}`.split(/\n(?! )/).filter(Boolean);
  return errors.map((error) => {
    const line = Number(/^requests\.ts\((\d+),/.exec(error)?.[1]);
    return `${requests[line - 1]?.label ?? 'the types'}: ${error.slice(0, 600)}`;
  });
}
