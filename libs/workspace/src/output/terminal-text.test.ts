import { expect, test } from 'vitest';
import { TerminalText } from './terminal-text';

test.each([
  ['colours', '\x1b[1;31mFAIL\x1b[0m a\x1b(B\x1b[m\n', 'FAIL a\n'],
  ['progress', '  0%\r 50%\r100%\r\ndone', '100%\ndone'],
  ['a shorter text over a longer one', 'abcdef\rxy\n', 'xycdef\n'],
  ['a line that is erased', 'working…\r\x1b[Kok\nlong text\x1b[2K\x1b[1Gshort\n', 'ok\nshort\n'],
  ['a spinner', 'wait |\b/\b-\b\x1b[Kover\n', 'wait over\n'],
  ["a manual's bold and underline", 'N\bNA\bA _\bx\n', 'NA x\n'],
  ['a title, a link and a bell', '\x1b]0;title\x07\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\\x07\n', 'link\n'],
  ['a hidden cursor', '\x1b[?25lKCDG\x1b[?25h', 'KCDG'],
  ['a title that never ends', '\x1b]0;a\nnext\n', '0;a\nnext\n'],
  ['tabs and blank lines', 'a\tb\n\n\nc\r\r\n', 'a\tb\n\n\nc\n'],
])('%s, however the output is cut', (_, output, expected) => {
  for (const pieces of [[output], [...output]]) {
    const terminal = new TerminalText();
    expect(pieces.map((piece) => terminal.write(piece)).join('') + terminal.takeLine()).toBe(expected);
  }
});
