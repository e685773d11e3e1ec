import { expect, test } from 'vitest';
import { ANY_MODE, useWorld } from './support/world';

const world = useWorld(ANY_MODE);
const search = (...args) => world.cluster.cli(['session', 'search', ...args]);

test("search pages through the selected profile's sessions, and prints their text harmlessly", async () => {
  world.model.respondBy(() => 'Done');
  const [older, newer] = [await world.converse(), await world.converse()];
  await older.turn('Rename parseConfig');
  await newer.turn('Hello');
  await newer.turn('Read the \u202econfig\nagain');

  const { json: first } = await search('config', '--limit', '1', '--json');
  expect(first.sessions).toMatchObject([
    { sessionId: newer.session.id, title: 'Hello', cwd: newer.session.cwd, entryId: '3' },
  ]);
  expect((await search('config', '--cursor', first.nextCursor, '--json')).json).toMatchObject({
    sessions: [
      {
        sessionId: older.session.id,
        entryId: '1',
        snippet: 'Rename parseConfig',
        matches: [{ start: 12, end: 18 }],
      },
    ],
    nextCursor: null,
  });
  expect((await search('config', 'again')).stdout).toMatch(
    /Hello .*\n {2}entry 3: Read the \\u202econfig again\n$/,
  );

  await world.cluster.cli(['profile', 'create', 'work']);
  expect((await search('config', '--profile', 'work', '--json')).json.sessions).toEqual([]);
  expect((await search('config', '--cwd', '/')).stderr).toBe('No session in / matches.\n');
  expect((await search('x'.repeat(4097))).stderr).toContain(
    'The query has 4097 bytes, and the limit is 4096',
  );
});
