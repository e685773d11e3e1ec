import { isUtf8 } from 'node:buffer';
import { stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { DEFAULT_GREP_LIMIT, GREP, type Masker, looksBinary, SNIFF_BYTES } from '@coppice/tools';
import { showPath, unlessMissing } from '../files/place';
import { missingFileError, openRegularFile, readWholeFile } from '../files/regular-file';
import { presentOutput } from '../output/present-output';
import { type ListOptions, listPaths } from '../search/list-paths';
import { type Line, type LineQuery, matchLines } from '../search/match-lines';
import { compileGlob } from '../search/name-matching';
import { type Search, startSearch } from '../search/ripgrep';
import { possibleMatches } from '../search/text-copy';
import { translatePattern } from '../search/translate-pattern';
import { implementTool, readingPlan, type Tool } from '../tool';

const MAX_FILE_BYTES = 64 * 1024 * 1024;
const LARGE_NOTE = "Files over 64 MB weren't searched.";

export const grep: Tool = implementTool(
  GREP,
  async ({ path, glob, filesOnly, includeIgnored, limit = DEFAULT_GREP_LIMIT, ...args }, context) => {
    const query = {
      patternFlags: translatePattern(args),
      contextLines: filesOnly ? 0 : (args.context ?? 0),
      maxPerFile: filesOnly ? 1 : limit,
    };
    const matches = glob ? compileGlob(glob) : undefined;
    const root = await context.locate(path || '.');
    return readingPlan([root], context, async (io, prefix) => {
      const search = startSearch(io.signal, prefix);
      const options = { matches, includeIgnored, hidden: context.hiddenPaths([root]) };
      const { folder, paths } = await filesToSearch(root.real, options, query, search);
      const lines = inTextFiles(folder, matchLines(folder, paths, query, search));
      const shown: string[] = [];
      const withReplacements = new Set<string>();
      for await (const line of upToLimit(lines, limit, query.contextLines, search)) {
        const file = join(folder, line.path);
        const name = showPath(file, context.cwd);
        shown.push(filesOnly ? name : showLine(name, line, io.masker));
        if (!filesOnly && shown.at(-1)?.includes('\uFFFD')) withReplacements.add(file);
      }
      await noteOtherEncodings(withReplacements, context.cwd, search);
      return presentOutput(Buffer.from(shown.join('\n') || 'No matches.'), [...search.notes], io);
    });
  },
);

async function filesToSearch(
  root: string,
  options: ListOptions,
  { patternFlags }: LineQuery,
  search: Search,
): Promise<{ folder: string; paths: AsyncIterable<string[]> | string[][] }> {
  const stats = await unlessMissing(stat(root));
  if (!stats) throw await missingFileError(root);
  if (stats.isDirectory())
    return {
      folder: root,
      paths: possibleMatches(root, filesBelow(root, options, search), patternFlags, search),
    };
  if (!stats.isFile()) throw new Error(`${root} is a pipe, a socket or a device, not a regular file.`);
  if (stats.size > MAX_FILE_BYTES) search.notes.add(LARGE_NOTE);
  else if (await isBinary(root)) search.notes.add("Binary files weren't searched.");
  else return { folder: dirname(root), paths: [[basename(root)]] };
  return { folder: dirname(root), paths: [] };
}

async function* filesBelow(root: string, options: ListOptions, search: Search): AsyncGenerator<string[]> {
  const onlyFiles = { ...options, filesOnly: true, maxFileBytes: MAX_FILE_BYTES };
  for await (const entries of listPaths(root, onlyFiles, search)) {
    if (entries.some(({ kind }) => kind === 'large')) search.notes.add(LARGE_NOTE);
    yield entries.filter(({ kind }) => kind === 'file').map(({ path }) => path);
  }
}

/** Ripgrep skips a binary file only if it finds that file itself. */
async function* inTextFiles(folder: string, lines: AsyncIterable<Line>): AsyncGenerator<Line> {
  let file: { path: string; isBinary: boolean } | undefined;
  for await (const line of lines) {
    if (line.path !== file?.path)
      file = { path: line.path, isBinary: await isBinary(join(folder, line.path)) };
    if (!file.isBinary) yield line;
  }
}

async function isBinary(path: string): Promise<boolean> {
  const { file } = (await openRegularFile(path).catch(() => undefined)) ?? {};
  if (!file) return false;
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(SNIFF_BYTES));
    return looksBinary(buffer.subarray(0, bytesRead));
  } finally {
    await file.close();
  }
}

/** The first `limit` matches, with the context after the last. */
async function* upToLimit(
  lines: AsyncIterable<Line>,
  limit: number,
  contextLines: number,
  { notes }: Search,
): AsyncGenerator<Line> {
  let count = 0;
  let last: Line | undefined;
  for await (const line of lines) {
    if (last && line.path !== last.path) break;
    yield last ? { ...line, matches: false } : line;
    if (line.matches && ++count === limit) last = line;
    if (last && line.number >= last.number + contextLines) break;
  }
  if (last) notes.add(`The search ended at ${limit} matches. Narrow it, or raise limit.`);
}

/** Takes the files of which a U+FFFD was shown. In UTF-8 text, it is the file's own character. */
async function noteOtherEncodings(files: Iterable<string>, cwd: string, search: Search): Promise<void> {
  const names: string[] = [];
  for (const file of files) {
    search.signal.throwIfAborted();
    const found = await readWholeFile(file, MAX_FILE_BYTES).catch(() => undefined);
    if (found && !isUtf8(found.content) && names.push(showPath(file, cwd)) > 5) break;
  }
  if (names.length === 0) return;
  const list = names.slice(0, 5).join(', ') + (names.length > 5 ? ' and more' : '');
  search.notes.add(
    `Not UTF-8 text: ${list}. \uFFFD stands for bytes that can't be shown. Never write it back.`,
  );
}

function showLine(name: string, { number, text, matches, from, to }: Line, masker: Masker): string {
  const isCut = from > 0 || to < text.length;
  const shown = isCut
    ? `${from > 0 ? '…' : ''}${masker.view(text)(from, to)}${to < text.length ? '…' : ''}`
    : text;
  return [name, number, shown].join(matches ? ':' : '-');
}
