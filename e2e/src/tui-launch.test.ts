import { expect, test } from '@jest/globals';
import { KEY } from './support/tui';
import { useTui } from './support/use-tui';
import { useWorld } from './support/world';

const world = useWorld('embedded');
const openTui = useTui(world);

test('a session is stored only with the first prompt', async () => {
  const cwd = world.newDirectory();
  const stored = async () => (await world.link.client.sessions.listSessions({ cwd })).sessions;
  const tui = await openTui('', { cwd });
  expect(await stored()).toEqual([]);

  world.model.replyWith('Hello there.');
  tui.submit('hello');
  await tui.shows('Hello there.');
  expect(await stored()).toHaveLength(1);
  tui.type(KEY.ctrl('d'));
  expect(await tui.ended).toMatchObject({ exitCode: 0 });
});
