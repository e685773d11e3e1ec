import { GcReport, RunGcRequest, RunOwed } from '@coppice/protocol';
import type { JobKind } from './jobs';

export const gcJob: JobKind<RunGcRequest, GcReport> = {
  name: 'gc',
  request: RunGcRequest,
  result: GcReport,
  concurrency: 1,
};

/** Only a wake-up: the run in the store holds the order, and takes the summary. */
export const summaryJob: JobKind<RunOwed, RunOwed> = {
  name: 'summary',
  request: RunOwed,
  result: RunOwed,
  concurrency: 200,
};
