import { once } from 'node:events';
import { jobRemarks } from '@coppice/thread';
import { clip, DEFAULT_JOB_WAIT_SECONDS, JOB } from '@coppice/tools';
import { presentOutput } from '../output/present-output';
import type { Job } from '../process/job';
import { within } from '../process/within';
import { implementTool, type Tool } from '../tool';

export const job: Tool = implementTool(JOB, ({ action, id, waitFor, waitSeconds }, { jobs, sessionId }) => ({
  access: { kind: 'none' },
  mayChangeSomething: action === 'stop',
  async run(io) {
    if (action === 'list') {
      await jobs.refreshUrls(sessionId);
      return { text: jobs.list(sessionId).map(describeJob).join('\n') || 'No jobs.' };
    }
    if (!id) throw new Error(`Give the id of the job to ${action}.`);
    const found = jobs.get(sessionId, id);
    if (action === 'stop') await found.stop('model');
    const misses = action === 'read' ? await wait(found, waitFor, waitSeconds, io.signal) : [];
    await found.refreshUrls();
    io.signal.throwIfAborted();
    // The state comes last, where loop detection looks for it.
    const notes = [...misses, ...jobRemarks(found.summary), `${id}: ${found.readState()}`];
    return presentOutput(found.takeOutput(), notes, io);
  },
}));

/** Returns a note if the text didn't come. */
async function wait(
  found: Job,
  text: string | undefined,
  seconds: number = text ? DEFAULT_JOB_WAIT_SECONDS : 0,
  signal: AbortSignal,
): Promise<string[]> {
  const waitAtMost = (...others: Promise<void>[]): Promise<unknown> =>
    within(seconds * 1000, Promise.race([found.ended, once(signal, 'abort'), ...others]));
  if (!text) await waitAtMost();
  if (!text || (await found.waitForText(text, waitAtMost))) return [];
  return [
    `${JSON.stringify(text)} didn't appear ${found.isRunning ? `in ${seconds} s` : 'before it ended'}.`,
  ];
}

function describeJob(found: Job): string {
  const command = clip(found.command, 200).replaceAll('\n', ' ');
  return [found.id, found.readState(), command, ...jobRemarks(found.summary)].join('\t');
}
