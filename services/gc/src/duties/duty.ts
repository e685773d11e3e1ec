import type { GcReport, RunGcRequest } from '@coppice/protocol';
import type { Connection } from '@coppice/runtime';

/** One part of a gc run. It changes nothing unless the request says `apply`, and returns its part of the report. */
export type Duty = (
  request: RunGcRequest,
  store: Connection,
  signal: AbortSignal,
) => Promise<Partial<GcReport>>;
