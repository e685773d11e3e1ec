import { UsageError } from './failure';

/** An entry's id as typed. `wordForZero` is what the command calls the id 0, if it takes that. */
export function parseEntry(text = '', wordForZero?: string): number {
  if (text.toLowerCase() === wordForZero) return 0;
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  const other = wordForZero ? `, or \`${wordForZero}\`` : '';
  throw new UsageError(
    `${JSON.stringify(text)} isn't an entry. Give a number from \`coppice session tree\`${other}.`,
  );
}
