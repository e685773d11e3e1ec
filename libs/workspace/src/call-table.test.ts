import { LIMITS, RunCallRequest, ToolResult } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { CallTable } from './call-table';
import { presentMasked } from './output/present-output';

test("output that the store would refuse is left out, and the call's result still comes", async () => {
  const table = new CallTable(true);
  const output = Buffer.alloc(LIMITS.attachmentBytes + 1, 'line\n');
  const ticket = table.add({
    run: { sessionId: 'session', runId: 'run' },
    isRecorded: true,
    start: async (io) => ToolResult.create(await presentMasked(output, [], io)),
  });
  const { end, blobs } = await table.follow(RunCallRequest.create({ ticket }), new AbortController().signal);
  expect(blobs).toHaveLength(0);
  expect(end.result.text).toContain("It couldn't be saved: It is over the limit of 32 MB.");
});
