import type { ApprovalRule, Usage } from '@coppice/protocol';

export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : nouns}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${Number((ms / 1000).toFixed(1))} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
}

export function age(then: Date, now: Date): string {
  const minutes = Math.floor((now.getTime() - then.getTime()) / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60
    ? `${Math.floor(minutes / 60)} h ago`
    : `${Math.floor(minutes / (24 * 60))} days ago`;
}

export function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${['B', 'KB', 'MB', 'GB', 'TB'][power]}`;
}

export function tokens(count: number): string {
  return count < 1000 ? `${count}` : `${Number((count / 1000).toFixed(1))}k`;
}

export function dollars(amount: number): string {
  return `$${amount.toFixed(amount < 1 ? 4 : 2)}`;
}

/** Empty if nothing was spent, or the price is unknown. */
export function costText({ costUsd = 0, estimatedReplies }: Partial<Usage> = {}): string {
  return costUsd > 0 ? `${dollars(costUsd)}${estimatedReplies ? ' (estimated)' : ''}` : '';
}

/** A prefix that ends so allows no further words. */
const EXACT_MARK = ' $';

export function ruleText({ toolName, commandPrefix, path, domain }: ApprovalRule): string {
  if (domain) return `connections to ${domain}`;
  if (commandPrefix.endsWith(EXACT_MARK))
    return `${toolName} exactly \`${commandPrefix.slice(0, -EXACT_MARK.length)}\``;
  return [toolName, commandPrefix && `\`${commandPrefix} …\``, path && `in ${path}`]
    .filter(Boolean)
    .join(' ');
}

/** Enough of a UUID to find it by. */
export function shortId(id: string): string {
  return id.slice(0, 8);
}
