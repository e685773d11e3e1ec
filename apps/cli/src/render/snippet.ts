import type { Snippet } from '@coppice/protocol';
import { type Span, styled } from '../screen/screen';

export function highlight({ text, matches }: Snippet): Span[] {
  const spans = matches.flatMap(({ start, end }, index) => [
    text.slice(matches[index - 1]?.end ?? 0, start),
    styled('yellow', text.slice(start, end)),
  ]);
  return [...spans, text.slice(matches.at(-1)?.end ?? 0)];
}
