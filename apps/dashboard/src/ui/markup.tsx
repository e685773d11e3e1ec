// The only place where a string becomes markup. An `Html` has all outside text escaped.
import { type Html, renderCode, renderDiff, renderMarkdown } from '@coppice/markup';
import { memo, type ReactNode, useLayoutEffect, useRef } from 'react';

function Markup({ html }: { html: Html }): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  // What scrolls must be within the keyboard's reach.
  useLayoutEffect(() =>
    box.current?.querySelectorAll<HTMLElement>('pre, table').forEach((block) => (block.tabIndex = 0)),
  );
  return <div ref={box} dangerouslySetInnerHTML={{ __html: String(html) }} />;
}

export function CodeLine({ html }: { html: Html }): ReactNode {
  return <code dangerouslySetInnerHTML={{ __html: String(html) }} />;
}

export const Markdown = memo(({ text }: { text: string }) => <Markup html={renderMarkdown(text)} />);

export const Diff = memo(({ diff }: { diff: string }) => <Markup html={renderDiff(diff)} />);

export const Code = memo(({ code, language }: { code: string; language?: string }) => (
  <Markup html={renderCode(code, language)} />
));
