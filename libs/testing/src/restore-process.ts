import { aroundAll, vi } from 'vitest';

// Vitest runs this before each test file. A worker runs one file after another, and each must find it unchanged.
const variables = { ...process.env };

aroundAll(async (runFile) => {
  await runFile();
  vi.useRealTimers();
  vi.restoreAllMocks();
  for (const name of Object.keys(process.env)) {
    if (!(name in variables)) Reflect.deleteProperty(process.env, name);
  }
  Object.assign(process.env, variables);
});
