import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { DEFAULT_FIND_LIMIT, FIND } from '@coppice/tools';
import { showPath, unlessMissing } from '../files/place';
import { missingFileError } from '../files/regular-file';
import { presentOutput } from '../output/present-output';
import { type Entry, listPaths } from '../search/list-paths';
import { compileGlob } from '../search/name-matching';
import { startSearch } from '../search/ripgrep';
import { implementTool, readingPlan, type Tool } from '../tool';

export const find: Tool = implementTool(
  FIND,
  async ({ pattern, path, includeIgnored, limit = DEFAULT_FIND_LIMIT }, context) => {
    const matches = pattern ? compileGlob(pattern) : () => true;
    const root = await context.locate(path || '.');
    return readingPlan([root], context, async (io, prefix) => {
      const stats = await unlessMissing(stat(root.real));
      if (!stats) throw await missingFileError(root.real);
      if (!stats.isDirectory()) throw new Error(`${root.real} isn't a directory.`);
      const search = startSearch(io.signal, prefix);
      const options = { matches, includeIgnored, hidden: context.hiddenPaths([root]) };
      const found: Entry[] = [];
      for await (const entries of listPaths(root.real, options, search)) {
        if (found.push(...entries) <= limit) continue;
        search.notes.add(`There are more than these ${limit}. Narrow the search, or raise limit.`);
        break;
      }
      const names = found
        .slice(0, limit)
        .map(
          ({ path, kind }) =>
            showPath(join(root.real, path), context.cwd) + (kind === 'directory' ? '/' : ''),
        );
      return presentOutput(Buffer.from(names.sort().join('\n') || 'Nothing found.'), [...search.notes], io);
    });
  },
);
