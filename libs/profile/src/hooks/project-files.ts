// A project's files of hooks, each with the digest that trusting it saves.
import { createHash } from 'node:crypto';
import { readFile, realpath, stat } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { describeError, Hook, HookFile } from '@coppice/protocol';
import { isWithin } from '@coppice/tools/classify';
import { statIfAny } from '../files/if-missing';
import { readWhole } from '../files/read-file';
import { projectFolders } from '../project-folders';
import { parseProjectHooks } from './schema';

const SETTINGS_FILES = ['settings.json', 'settings.local.json'];
const MAX_SETTINGS_BYTES = 1024 * 1024;
const MAX_SCRIPT_BYTES = 16 * 1024 * 1024;
const SCRIPT_NAME = /\.(?:(?:ba|z)?sh|py|[cm]?[jt]s|rb|pl|php|lua)$/i;
/** What is installed changes by itself, and a worktree may lack it. */
const INSTALLED = /(?:^|\/)(?:node_modules|\.?venv)\//;
const PROJECT_DIR = /\$\{?CLAUDE_PROJECT_DIR(?::-[^}]*)?\}?/g;

/** The directory whose hooks a file has, or undefined for a path that is no such file's. */
export function directoryOfHookFile(path: string): string | undefined {
  const ending = SETTINGS_FILES.map((name) => `/.claude/${name}`).find((each) => path.endsWith(each));
  return ending && (path.slice(0, -ending.length) || '/');
}

/**
 * Of the nearest folder that has hooks to run, from `cwd` up to the repository's root. Files on the way that have only
 * other hooks follow, for their warnings.
 */
export async function findHookFiles(cwd: string): Promise<HookFile[]> {
  const skipped: HookFile[] = [];
  for (const folder of (await projectFolders(cwd)).reverse()) {
    const found = (await Promise.all(SETTINGS_FILES.map((name) => readHookFile(folder, name)))).flat();
    if (found.some(({ disablesAll }) => disablesAll)) return [];
    const files = found.map(({ file }) => file);
    skipped.push(...files.filter((file) => !needsTrust(file) && file.warnings.length > 0));
    if (files.some(needsTrust)) return [...files.filter(needsTrust), ...skipped];
  }
  return skipped;
}

/** It has hooks to run, or can't be read and so may have some. */
export function needsTrust({ hooks, problem }: HookFile): boolean {
  return hooks.length > 0 || problem !== '';
}

async function readHookFile(
  folder: string,
  name: string,
): Promise<{ file: HookFile; disablesAll: boolean }[]> {
  if (!statIfAny(join(folder, '.claude', name))?.isFile()) return [];
  const directory = await realpath(folder);
  const path = join(directory, '.claude', name);
  try {
    const { hooks, warnings, disablesAll } = parseProjectHooks(
      path,
      await readWhole(path, MAX_SETTINGS_BYTES),
    );
    const scripts = await namedScripts(hooks, directory);
    const hash = createHash('sha256');
    for (const hook of hooks) hash.update(Hook.encode(hook).finish());
    for (const script of scripts)
      hash.update(`\0${script}\0`).update(await readFile(join(directory, script)));
    const digest = `sha256:${hash.digest('hex')}`;
    return [{ file: HookFile.create({ path, hooks, scripts, digest, warnings }), disablesAll }];
  } catch (error) {
    return [{ file: HookFile.create({ path, problem: describeError(error) }), disablesAll: false }];
  }
}

/** The agent can edit these without asking, and would then run what it likes outside the sandbox. */
async function namedScripts(hooks: readonly Hook[], directory: string): Promise<string[]> {
  const words = hooks
    .filter(({ isConfined }) => !isConfined)
    .flatMap(({ command, args }) => [
      ...command.replace(/["']/g, '').split(/[\s;&|()<>=]+/),
      ...(args?.values ?? []),
    ]);
  const scripts: string[] = [];
  for (const path of new Set(words.map((word) => resolve(directory, word.replace(PROJECT_DIR, '.'))))) {
    if (!isWithin(directory, path) || INSTALLED.test(relative(directory, path))) continue;
    const stats = await stat(path).catch(() => undefined);
    if (!stats?.isFile() || stats.size > MAX_SCRIPT_BYTES) continue;
    if (SCRIPT_NAME.test(path) || (stats.mode & 0o111) !== 0) scripts.push(relative(directory, path));
  }
  return scripts;
}
