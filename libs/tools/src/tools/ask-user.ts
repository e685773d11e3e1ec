import { z } from 'zod';
import { defineTool, type Tool } from '../tool';

export const askUser: Tool = defineTool({
  name: 'ask_user',
  description:
    'Ask the user a question and wait for the answer. Use it for a decision that is theirs to make, not for ' +
    'what you can find out yourself or to ask permission for a tool call.',
  parameters: {
    question: z.string().trim().min(1).max(10_000).describe('The question, with any choices that you see'),
  },
  plan: ({ question }) => ({ question }),
});
