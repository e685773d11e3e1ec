import { once } from 'node:events';
import { z } from 'zod';
import { clip } from '../output/clip';
import { presentOutput } from '../output/present-output';
import type { Job } from '../process/job-table';
import { within } from '../process/within';
import { defineTool, type Tool } from '../tool';

export const job: Tool = defineTool({
  name: 'job',
  description:
    'List, read or stop the commands that bash started with background: true. read and stop give the output ' +
    'since the last read.',
  parameters: {
    action: z.enum(['list', 'read', 'stop']),
    id: z.string().max(100).optional().describe('The job to read or stop'),
    waitSeconds: z
      .number()
      .min(0)
      .max(600)
      .optional()
      .describe('For read: wait this long for the job to end'),
  },
  plan: ({ action, id, waitSeconds }, { jobs, sessionId }) => ({
    access: { kind: 'none' },
    mayChangeSomething: action === 'stop',
    async run(io) {
      if (action === 'list') return { text: jobs.list(sessionId).map(describeJob).join('\n') || 'No jobs.' };
      if (!id) throw new Error(`Give the id of the job to ${action}.`);
      const found = jobs.get(sessionId, id);
      if (action === 'stop') await found.stop();
      else if (waitSeconds)
        await within(waitSeconds * 1000, Promise.race([found.ended, once(io.signal, 'abort')]));
      io.signal.throwIfAborted();
      return presentOutput(found.takeOutput(), [`${id}: ${found.state}`], io);
    },
  }),
});

function describeJob({ id, state, command }: Job): string {
  return `${id}\t${state}\t${clip(command, 200).replaceAll('\n', ' ')}`;
}
