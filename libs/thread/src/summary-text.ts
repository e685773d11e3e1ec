import type { CarriedFacts } from '@coppice/protocol';

/** A summary as the model reads it: its own words, and then the facts that code carried. */
export function summaryText({
  summary,
  facts,
}: {
  summary: string;
  facts: CarriedFacts | undefined;
}): string {
  return [
    summary.trim(),
    section('Files modified', facts?.modifiedFiles),
    section('Files read', facts?.readFiles),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function section(heading: string, items: readonly string[] = []): string {
  return items.length > 0 ? [`## ${heading}`, ...items.map((item) => `- ${item}`)].join('\n') : '';
}
