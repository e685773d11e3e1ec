import { GcReport, Prediction, PredictionOrder, RunGcRequest, RunOwed } from '@coppice/protocol';
import type { JobKind } from './jobs';

export const gcJob: JobKind<RunGcRequest, GcReport> = {
  name: 'gc',
  request: RunGcRequest,
  result: GcReport,
  concurrency: 1,
};

export const predictionJob: JobKind<PredictionOrder, Prediction> = {
  name: 'predictor',
  request: PredictionOrder,
  result: Prediction,
  concurrency: 200,
  // What no model worked on costs nothing to find out again, and a login may have changed it.
  isWorthKeeping: ({ model }) => model !== '',
};

/** Only a wake-up: the run in the store holds the order, and takes the summary. */
export const summaryJob: JobKind<RunOwed, RunOwed> = {
  name: 'summary',
  request: RunOwed,
  result: RunOwed,
  concurrency: 200,
};
