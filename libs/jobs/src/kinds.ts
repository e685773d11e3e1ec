import { GcReport, RunGcRequest } from '@coppice/protocol';
import type { JobKind } from './jobs';

export const gcJob: JobKind<RunGcRequest, GcReport> = {
  name: 'gc',
  request: RunGcRequest,
  result: GcReport,
  concurrency: 1,
};
