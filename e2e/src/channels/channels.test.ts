import { describe, expect, test } from 'vitest';
import { Bot, PLATFORMS } from '../support/bot';
import { inOwnProfile } from '../support/shared-crash';
import { ANY_MODE, useWorld } from '../support/world';
import { testButtons, testNotices } from './buttons.suite';
import { testMessages } from './messages.suite';
import { testPeople } from './people.suite';
import { testResidentsAndTasks } from './residents.suite';
import { testTrouble } from './trouble.suite';

const shared = useWorld(ANY_MODE);

/** The model echoes, and `lead` is paired as the owner. */
async function tell(platform, tale) {
  await inOwnProfile(shared, async (world) => {
    const bot = new Bot(world, await PLATFORMS[platform]());
    const { chat } = bot;
    world.model.respondBy(({ prompt }) => `re: ${prompt}`);
    const next = async (where = 'lead') => (await chat.next(where)).text;
    const ask = (text, writing) => (chat.write('lead', text, writing), next(writing?.group));
    try {
      await bot.connect();
      await bot.pair('lead');
      await tale({ world, model: world.model, bot, chat, next, ask, platform });
    } finally {
      await bot.stop();
    }
    expect(chat.faults).toEqual([]);
    expect(chat.messages.flatMap(({ active }) => active)).toEqual([]);
    expect(chat.limited.tooFast).toBe(0);
  });
}

/** By the name of its test. */
const stories = new Map();

/** A story mostly waits for its chat's rate limit, so the first test begins all that are to run, side by side. */
function story(title, tale, platforms = Object.keys(PLATFORMS)) {
  for (const platform of platforms) {
    const name = `${title}, on ${platform}`;
    let outcome;
    stories.set(name, () => (outcome ??= tell(platform, tale)));
    test(name, async ({ task }) => {
      for (const other of task.file.tasks.flatMap((suite) => suite.tasks))
        if (other.mode === 'run')
          stories
            .get(other.name)()
            .catch(() => undefined);
      await outcome;
    });
  }
}

describe('people', () => testPeople(story));
describe('messages', () => testMessages(story));
describe('buttons', () => testButtons(story));
describe('notices', () => testNotices(story));
describe('trouble', () => testTrouble(story));
describe('residents and tasks', () => testResidentsAndTasks(story));
