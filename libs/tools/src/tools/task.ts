import { z } from 'zod';
import { defineTool, type Tool } from '../tool';

export const task: Tool = defineTool({
  name: 'task',
  description:
    'Give a self-contained task to another agent, and wait for its final reply. It has your tools and directory, ' +
    'but none of this conversation. Several calls in one reply work side by side, so keep them off the same files.',
  parameters: {
    prompt: z.string().trim().min(1).max(100_000).describe('The task, with all that the agent needs to know'),
  },
  plan: ({ prompt }) => ({ prompt }),
});
