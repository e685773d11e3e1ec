import type { SessionHandle } from '@coppice/client';
import { type Answer, ApprovalScope, hasProblem, ProblemCode, type Question } from '@coppice/protocol';
import { choicesOf, keyedChoices, typedAnswer } from '@coppice/thread';
import { questionLines } from '../render/questions';
import { dropTypeAhead, promptLine } from '../screen/prompt';
import { type Screen, styled } from '../screen/screen';

const SCOPES = new Map<string, ApprovalScope>([
  ['y', ApprovalScope.ONCE],
  ['yes', ApprovalScope.ONCE],
  ['s', ApprovalScope.SESSION],
  ['session', ApprovalScope.SESSION],
  ['a', ApprovalScope.ALWAYS],
  ['always', ApprovalScope.ALWAYS],
]);

/** Asks on the terminal until the reply makes sense. Gives undefined after Ctrl+D or the signal. */
export async function ask(
  screen: Screen,
  question: Question,
  signal: AbortSignal,
): Promise<Answer | undefined> {
  await dropTypeAhead();
  if (signal.aborted) return undefined;
  screen.noteAll(questionLines(question));
  for (;;) {
    const typed = await promptLine(labelOf(question), { signal });
    if (typed === undefined) return undefined;
    const answer = parseAnswer(question, typed);
    if (answer) return answer;
  }
}

/** Another client may have answered meanwhile, which is no failure. */
export async function sendAnswer(
  screen: Screen,
  handle: SessionHandle,
  question: Question,
  { kind }: Answer,
): Promise<void> {
  try {
    await handle.answer(question.id, kind);
  } catch (error) {
    if (!hasProblem(error, ProblemCode.CONFLICT)) throw error;
    screen.note(styled('yellow', `Your answer wasn't used. ${error.message}`));
  }
}

function labelOf(question: Question): string {
  const { kind } = question;
  const keys = keyedChoices(choicesOf(question)).map(({ key }) => key);
  if (keys.length > 0) return `${keys.join(', ')} or your own answer: `;
  if (kind?.$case !== 'approval') return 'Your answer: ';
  return `Allow? [y]es, ${kind.approval.rules.length > 0 ? '[s]ession, [a]lways, ' : ''}[n]o and why: `;
}

/** Enter alone answers nothing, and only a word by itself approves: "yes, but not the tests" is no yes. */
export function parseAnswer(question: Question, typed: string): Answer | undefined {
  const { kind } = question;
  const text = typedAnswer(choicesOf(question), typed.trim());
  if (kind?.$case !== 'approval') return text === '' ? undefined : { kind: { $case: 'text', text } };
  const denial = /^no?(?:$|[\s,.:;!]+)(.*)$/is.exec(text);
  if (denial) return { kind: { $case: 'deny', deny: denial[1] ?? '' } };
  const scope = SCOPES.get(text.toLowerCase());
  if (scope === undefined || (scope !== ApprovalScope.ONCE && kind.approval.rules.length === 0))
    return undefined;
  return { kind: { $case: 'approve', approve: scope } };
}
