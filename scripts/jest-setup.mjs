import { tsImport } from 'tsx/esm/api';

// Jest's workers start after this, so they and all that they spawn inherit the run's environment.
export default async function setup() {
  const { beginTestRun } = await tsImport('@coppice/testing/test-run', import.meta.url);
  globalThis.endTestRun = await beginTestRun();
}
