import { isUtf8 } from 'node:buffer';
import { looksBinary, EDIT } from '@coppice/tools';
import { planChange } from '../files/change-file';
import { locateFile } from '../files/lookalikes';
import { matchLookalike } from '../files/match-lookalike';
import { missingFileError } from '../files/regular-file';
import { type Replacement, replaceText } from '../files/replace-text';
import { implementTool, type Tool } from '../tool';

export const edit: Tool = implementTool(EDIT, async ({ path, oldText, newText, all }, context) => {
  const place = await locateFile(path, context);
  return planChange(place, context, async (before, name, unmask) => {
    if (!before) throw await missingFileError(place.real);
    if (looksBinary(before)) throw new Error(`${name} is a binary file, or text in UTF-16. Use bash.`);
    const replacement = { oldText: unmask(oldText), newText: unmask(newText), all };
    const isText = isUtf8(before);
    if (!isText) checkKeepsEncoding(before, replacement, name);
    const lookalike = isText ? matchLookalike(before.toString(), replacement) : undefined;
    const { content, count } = replaceText(before, lookalike ?? replacement);
    const note = lookalike
      ? ' The file has other spaces, quotes, dashes or accents than oldText. They were kept.'
      : '';
    return {
      content,
      summary: `Edited ${name}: ${count} ${count === 1 ? 'replacement' : 'replacements'}.${note}`,
    };
  });
});

/** The file's encoding is unknown, so only ASCII can be found in it or put into it. */
function checkKeepsEncoding(file: Buffer, { oldText, newText }: Replacement, name: string): void {
  const refusal = (reason: string): Error =>
    new Error(
      `${name} isn't UTF-8 text, ${reason}. Nothing was changed. For this change, use bash with iconv.`,
    );
  if (/\P{ASCII}/u.test(oldText + newText)) throw refusal('so oldText and newText can hold only ASCII');
  // In Shift JIS, GBK and Big5, the second byte of a character can be an ASCII digit, letter or sign.
  if (!/^[0-9@-~]/.test(oldText)) return;
  const pieces = file.toString('latin1').replaceAll('\r\n', '\n').split(oldText.replaceAll('\r\n', '\n'));
  if (pieces.slice(0, -1).some((piece) => piece.charCodeAt(piece.length - 1) > 0x7f))
    throw refusal('and oldText may begin in the middle of a character');
}
