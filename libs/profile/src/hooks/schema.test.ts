import { expect, test } from 'vitest';
import { ownHooks, parseProjectHooks, profileHooks } from './schema';

test("a hook's timeout is an hour at most", () => {
  const hooks = { Stop: [{ hooks: [3599, 3600, 3601].map((timeout) => ({ command: 'true', timeout })) }] };
  const ofProject = parseProjectHooks('settings.json', JSON.stringify({ hooks })).hooks;
  for (const read of [profileHooks(ownHooks.parse(hooks)), ofProject])
    expect(read.map(({ timeoutSeconds }) => timeoutSeconds)).toEqual([3599, 3600, 3600]);
});
