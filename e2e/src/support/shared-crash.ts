import { randomUUID } from 'node:crypto';
import { startFakeModel } from '@coppice/testing';
import { afterAll, expect, test } from 'vitest';
import { World } from './world';

export const EVERYTHING = 'everything';

/**
 * It gets a profile and a model of its own. `crash` resolves when the product has been killed and is whole again. The
 * new start waits for `whileDown`.
 */
type Story = (world: World, crash: (whileDown?: Promise<void>) => Promise<void>) => Promise<void>;

/**
 * Returns a kind of `test` for stories that each go through one kill -9, of a service or of `EVERYTHING`. A restart
 * takes seconds, so the stories that kill the same processes run side by side, and share theirs. Use it in a
 * `describe` with no other tests.
 */
export function useSharedCrashes(world: World): (victim: string, name: string, story: Story) => void {
  const stories: { victim: string; story: Story; outcome?: Promise<void> }[] = [];
  const untilAllEnd = (): Promise<unknown> =>
    Promise.allSettled(stories.flatMap(({ outcome }) => outcome ?? []));
  afterAll(untilAllEnd);

  async function runStoriesOf(victim: string): Promise<void> {
    await untilAllEnd();
    const group = stories.filter((each) => each.victim === victim || world.cluster.mode === 'embedded');
    let crash!: (recovery: Promise<void>) => void;
    const recovered = new Promise<void>((resolve) => (crash = resolve));
    const onTheirWay = new Set(group);
    const whileDown: Promise<void>[] = [];
    for (const member of group) {
      const arrive = (): void => {
        if (onTheirWay.delete(member) && onTheirWay.size === 0)
          crash(crashAndRecover(world, victim, whileDown));
      };
      member.outcome = inOwnProfile(world, (own) =>
        member.story(own, (event) => {
          if (event) whileDown.push(event);
          arrive();
          return recovered;
        }),
      );
      // One that fails early mustn't hold up the others.
      void member.outcome.then(arrive, arrive);
    }
  }

  return (victim, name, story) => {
    const member: (typeof stories)[number] = { victim, story };
    stories.push(member);
    test(name, async () => {
      if (!member.outcome) await runStoriesOf(victim);
      await member.outcome;
    });
  };
}

async function crashAndRecover(
  { cluster }: World,
  victim: string,
  whileDown: Promise<void>[],
): Promise<void> {
  if (victim === EVERYTHING) await cluster.crashAll();
  else await Promise.all(cluster.pids(victim).map((_, index) => cluster.crash(victim, index)));
  await Promise.all(whileDown);
  await cluster.start();
}

/** With a model of its own too, so that several can run side by side. */
export async function inOwnProfile(
  { cluster, link }: World,
  work: (own: World) => Promise<void>,
): Promise<void> {
  const model = await startFakeModel();
  const own = Object.assign(new World(), { cluster, link, model, profile: randomUUID() });
  own.configure();
  try {
    await work(own);
  } finally {
    await own.endConversations().finally(() => model.stop());
  }
  expect(model.refusals).toEqual([]);
}
