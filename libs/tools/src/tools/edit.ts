import { z } from 'zod';
import { pathText } from '../arguments';
import { planChange } from '../files/change-file';
import { looksBinary, missingFileError } from '../files/regular-file';
import { replaceText } from '../files/replace-text';
import { defineTool, type Tool } from '../tool';

export const edit: Tool = defineTool({
  name: 'edit',
  description:
    'Replace text in a file. oldText must match exactly, indentation included, and occur once unless all is set. ' +
    "Read the file first, and leave out read's line numbers. Line ends are taken care of.",
  parameters: {
    path: pathText.min(1).describe('Relative to the working directory, or absolute'),
    oldText: z.string().describe('The text to replace, with enough around it to be unique'),
    newText: z.string().describe('What takes its place'),
    all: z.boolean().optional().describe('Replace every occurrence'),
  },
  async plan({ path, ...replacement }, context) {
    const place = await context.locate(path);
    return planChange(place, context.cwd, async (before, name) => {
      if (!before) throw await missingFileError(place.real);
      if (looksBinary(before)) throw new Error(`${name} is a binary file, or text in UTF-16. Use bash.`);
      const { content, count } = replaceText(before, replacement);
      return {
        content,
        summary: `Edited ${name}: ${count} ${count === 1 ? 'replacement' : 'replacements'}.`,
      };
    });
  },
});
