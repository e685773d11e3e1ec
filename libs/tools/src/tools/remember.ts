import { z } from 'zod';
import { defineTool, type Tool } from '../tool';

export const remember: Tool = defineTool({
  name: 'remember',
  description:
    "Save a short, lasting fact for the user's later sessions, in every project. " +
    'Not for the progress of this task, and never for a secret.',
  parameters: {
    text: z
      .string()
      .trim()
      .min(1)
      .max(1000)
      .describe('It must make sense by itself: name the project, if it has one'),
    about: z.enum(['user', 'work']).default('work').describe('user: who they are, and what they prefer'),
  },
  plan({ text, about }, { memory }) {
    const file = about === 'user' ? 'USER.md' : 'MEMORY.md';
    return {
      access: { kind: 'memory', text: `${file}: ${text}` },
      mayChangeSomething: true,
      async run() {
        const { path, added } = await memory.append(file, text);
        return { text: added ? `Saved in ${path}.` : `${path} says that already.` };
      },
    };
  },
});
