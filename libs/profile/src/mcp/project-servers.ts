import { realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import stripJsonComments from 'strip-json-comments';
import { z } from 'zod';
import { parseYaml } from '../files/parse-yaml';
import { readWhole } from '../files/read-file';
import { projectFolders } from '../project-folders';
import { type McpServerConfigs, sharedMcpServers } from './server-schema';

const MAX_FILE_BYTES = 256 * 1024;
const SHAPE = 'must be a JSON object with the key mcpServers';

const fileSchema = z
  .looseObject({}, SHAPE)
  .refine((file) => 'mcpServers' in file || Object.keys(file).length === 0, SHAPE)
  .pipe(z.object({ mcpServers: sharedMcpServers }));

export interface ProjectServers {
  /** The one that has the file, after symlinks. */
  readonly directory: string;
  readonly path: string;
  readonly servers: McpServerConfigs;
}

/** The directory of the nearest `.mcp.json`, from `cwd` up to the repository's root. */
export async function findProjectServers(cwd: string): Promise<string | undefined> {
  for (const folder of (await projectFolders(cwd)).reverse()) {
    const file = await stat(join(folder, '.mcp.json')).catch(() => undefined);
    if (file?.isFile()) return realpath(folder);
  }
  return undefined;
}

export async function readProjectServers(directory: string): Promise<ProjectServers> {
  const path = join(directory, '.mcp.json');
  // JSON is YAML, whose reader names the line of a mistake and never repeats a value. But it would take a comment
  // for part of the next key or value.
  const text = stripJsonComments(await readWhole(path, MAX_FILE_BYTES));
  const { mcpServers } = parseYaml(path, text, fileSchema, 'JSON');
  return { directory, path, servers: mcpServers };
}
