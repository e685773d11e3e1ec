// Vitest's workers start after this, so they and all that they spawn inherit the run's environment.
export { beginTestRun as default } from '@coppice/testing/test-run';
