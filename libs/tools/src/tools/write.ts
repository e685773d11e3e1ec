import { z } from 'zod';
import { pathText } from '../arguments';
import { planChange } from '../files/change-file';
import { defineTool, type Tool } from '../tool';

const BOM = '\uFEFF';

export const write: Tool = defineTool({
  name: 'write',
  description:
    'Create a file, with any folders that it needs, or replace all of its content. To change part of a file, use edit.',
  parameters: {
    path: pathText.min(1).describe('Relative to the working directory, or absolute'),
    content: z.string(),
  },
  async plan({ path, content }, context) {
    if (path.endsWith('/')) throw new Error(`${path} names a directory. Give the path of a file.`);
    return planChange(await context.locate(path), context.cwd, (before, name) => {
      const styled = before ? inStyleOf(before.toString(), content) : content;
      const bytes = Buffer.from(styled);
      const kept = styled === content ? '' : ', keeping its line ends and any byte order mark';
      return {
        content: bytes,
        summary: `${before ? 'Replaced' : 'Created'} ${name} (${bytes.length} bytes)${kept}.`,
      };
    });
  },
});

/** `read` shows neither CRLF nor a BOM, so a model that rewrites a file can't know to keep them. */
function inStyleOf(old: string, content: string): string {
  const onlyCrlf = old.includes('\r\n') && !/(?<!\r)\n/.test(old);
  const text = onlyCrlf && !content.includes('\r') ? content.replaceAll('\n', '\r\n') : content;
  return old.startsWith(BOM) && !text.startsWith(BOM) ? BOM + text : text;
}
