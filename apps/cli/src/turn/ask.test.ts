import { ApprovalScope, Question } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { parseAnswer } from './ask';

const approval = (rules) => Question.create({ kind: { $case: 'approval', approval: { rules } } });

test.each([
  [' Y ', { $case: 'approve', approve: ApprovalScope.ONCE }],
  ['s', { $case: 'approve', approve: ApprovalScope.SESSION }],
  ['always', { $case: 'approve', approve: ApprovalScope.ALWAYS }],
  ['n', { $case: 'deny', deny: '' }],
  ['No, use Yarn', { $case: 'deny', deny: 'use Yarn' }],
  ['', undefined],
  ['yes, but not the tests', undefined],
  ['node', undefined],
])('%j at an approval', (typed, kind) => {
  expect(parseAnswer(approval([{ toolName: 'bash' }]), typed)?.kind).toEqual(kind);
});

test('"always" is no answer where no rule could be saved', () => {
  expect(parseAnswer(approval([]), 'a')).toBeUndefined();
});

test('"no" is a plain answer to a clarification', () => {
  const question = Question.create({ kind: { $case: 'clarification', clarification: {} } });
  expect(parseAnswer(question, 'no')).toEqual({ kind: { $case: 'text', text: 'no' } });
});
