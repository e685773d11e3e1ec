import { type EntryBody, TreeFilter } from '@coppice/protocol';
import { ENTRY_ROLES, type EntryKind } from '../entry-kinds';
import { replyText } from '../request';
import { toolCallsOf } from '../session-events';
import { wasCutShort } from './preview';

/** The kinds that a filter can show, so that the others' bodies needn't be read. */
export function kindsShownBy(filter: TreeFilter): EntryKind[] {
  const kinds = Object.keys(ENTRY_ROLES) as EntryKind[];
  const conversation = kinds.filter((kind) => ['message', 'mark'].includes(ENTRY_ROLES[kind]));
  switch (filter) {
    case TreeFilter.UNSPECIFIED:
    case TreeFilter.DEFAULT:
      return conversation;
    case TreeFilter.NO_TOOLS:
      return conversation.filter((kind) => kind !== 'toolResult');
    case TreeFilter.USER_ONLY:
      return ['userMessage'];
    case TreeFilter.LABELED_ONLY:
    case TreeFilter.ALL:
      return kinds;
  }
}

/** Such a reply says nothing that its results don't. */
export function onlyCallsTools({ kind }: EntryBody): boolean {
  if (kind?.$case !== 'assistantMessage') return false;
  const reply = kind.assistantMessage;
  return toolCallsOf(reply).length > 0 && replyText(reply).trim() === '' && !wasCutShort(reply);
}

/**
 * Whether each word of `query` is in a text. Its letters may be spread over one word of the text, but no further:
 * over a whole line, nearly anything would match.
 */
export function textMatcher(query: string): (text: string) => boolean {
  const wordsOf = (text: string): string[] => text.normalize('NFKC').toLowerCase().match(/\S+/g) ?? [];
  const wanted = wordsOf(query);
  if (wanted.length === 0) return () => true;
  return (text) => {
    const words = wordsOf(text);
    return wanted.every((letters) => words.some((word) => hasInOrder(word, letters)));
  };
}

function hasInOrder(word: string, letters: string): boolean {
  let from = 0;
  for (const letter of letters) {
    const found = word.indexOf(letter, from);
    if (found < 0) return false;
    from = found + letter.length;
  }
  return true;
}
