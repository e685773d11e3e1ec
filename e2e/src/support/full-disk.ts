import { ProblemCode, type SubmitInputResponse } from '@coppice/protocol';
import { expect } from 'vitest';
import type { Conversation } from './conversation';
import type { World } from './world';

export const FULL = {
  code: ProblemCode.STORAGE_FULL,
  message: expect.stringMatching(/is full.*Free some space/) as unknown,
};

/** With no retry, which would wait for room. */
export function submitOnce(
  { link }: World,
  session: Conversation,
  text: string,
): Promise<SubmitInputResponse> {
  return link.client.inputs.submitInput({ sessionId: session.id, submissionId: text, message: { text } });
}
