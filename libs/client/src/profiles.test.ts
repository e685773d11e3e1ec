import { expect, test } from 'vitest';
import { linkInProcess } from './in-process';
import { readSandboxProblem } from './profiles';

test("it is the session's own host that is asked whether its sandbox works", async () => {
  const link = linkInProcess(() => ({
    getSandboxStatus: async ({ host }) => ({ problem: host === 'laptop' ? 'No bubblewrap.' : '' }),
  }));
  const on = (host) => readSandboxProblem(link, { id: 'a', profile: 'default', cwd: '/', host });
  expect([await on(''), await on('laptop')]).toEqual(['', 'No bubblewrap.']);
});
