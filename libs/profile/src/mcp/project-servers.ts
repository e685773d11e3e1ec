import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import type { McpFile } from '@coppice/protocol';
import stripJsonComments from 'strip-json-comments';
import { z } from 'zod';
import { statIfAny } from '../files/if-missing';
import { parseUnchecked } from '../files/parse-yaml';
import { readWhole } from '../files/read-file';
import { projectFolders } from '../project-folders';
import { type McpServerConfigs, sharedMcpServers } from './server-schema';

const MAX_FILE_BYTES = 256 * 1024;
const SHAPE = 'must be a JSON object with the key mcpServers';

const fileSchema = z
  .looseObject({}, SHAPE)
  .refine((file) => 'mcpServers' in file || Object.keys(file).length === 0, SHAPE)
  .pipe(z.object({ mcpServers: z.looseObject({}, 'must be a map of names to servers').default({}) }));

const entrySchema = z.object({ mcpServers: sharedMcpServers });
/** Other agents spell it `enabled: false`. The rest of such an entry needn't be usable. */
const turnedOff = z.union([z.object({ disabled: z.literal(true) }), z.object({ enabled: z.literal(false) })]);

export interface ProjectServers {
  /** The one that has the file, after symlinks. */
  readonly directory: string;
  readonly path: string;
  readonly servers: McpServerConfigs;
  /** The entries that can't be used, each with the line and the cause. They hold no other back. */
  readonly unusable: readonly { readonly name: string; readonly problem: string }[];
}

/** The directory of the nearest `.mcp.json`, from `cwd` up to the repository's root. */
export async function findProjectServers(cwd: string): Promise<string | undefined> {
  for (const folder of (await projectFolders(cwd)).reverse()) {
    const file = statIfAny(join(folder, '.mcp.json'));
    if (file?.isFile()) return realpath(folder);
  }
  return undefined;
}

export async function readMcpFile(directory: string): Promise<McpFile> {
  return { directory, text: await readWhole(join(directory, '.mcp.json'), MAX_FILE_BYTES) };
}

export async function readProjectServers(directory: string): Promise<ProjectServers> {
  return parseProjectServers(await readMcpFile(directory));
}

export function parseProjectServers({ directory, text }: McpFile): ProjectServers {
  const path = join(directory, '.mcp.json');
  // JSON is YAML, whose reader names the line of a mistake and never repeats a value. But it would take a comment
  // for part of the next key or value.
  const { data, refuse } = parseUnchecked(path, stripJsonComments(text), 'JSON');
  const file = fileSchema.safeParse(data);
  if (!file.success) throw refuse(file.error.issues);

  const servers: McpServerConfigs = {};
  const unusable: { name: string; problem: string }[] = [];
  for (const [name, entry] of Object.entries(file.data.mcpServers)) {
    const checked = entrySchema.safeParse({ mcpServers: { [name]: entry } });
    const server = checked.data?.mcpServers[name];
    if (turnedOff.safeParse(entry).success)
      servers[name] = { args: [], env: {}, headers: {}, ...server, disabled: true };
    else if (server) servers[name] = server;
    else unusable.push({ name, problem: refuse(checked.error?.issues ?? []).message });
  }
  return { directory, path, servers, unusable };
}
