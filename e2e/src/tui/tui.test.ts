import { describe } from 'vitest';
import { KEY } from '../support/tui';
import { useTui } from '../support/use-tui';
import { ANY_MODE, useWorld } from '../support/world';
import { testComposer } from './composer.suite';
import { testStopping } from './stopping.suite';
import { testTerminal } from './terminal.suite';
import { testWhileItWorks } from './working.suite';

const world = useWorld(ANY_MODE);
const openTui = useTui(world);
const api = () => world.link.client;
const prompts = () => world.model.requests.map(({ prompt }) => prompt);
const echo = () => world.model.respondBy(({ prompt }) => `re ${prompt}`);
const bash = (command) => ({ name: 'bash', arguments: { command } });

async function open(options = {}, wanted = {}) {
  const session = await world.converse(wanted);
  return { session, tui: await openTui(`--resume ${session.id}`, options) };
}

/** A reply that is held in mid-stream, with one steering message and two follow-ups behind it. */
async function busy() {
  const { session, tui } = await open();
  const reply = world.model.holdAfter('Half a reply');
  tui.submit('begin');
  await tui.shows('Half a reply');
  tui.type('first', KEY.ctrl('q'));
  tui.submit('steer');
  tui.type('second', KEY.altEnter);
  await tui.shows('Steering·1\n  steer\nAfter yield·2\n  first\n  second\nalt+up edits the newest');
  return { session, tui, reply };
}

async function stateOf(session) {
  await session.caughtUp();
  return { running: session.session.activeRun !== undefined, waiting: session.session.pendingInputs };
}

const helpers = { world, openTui, open, busy, api, prompts, echo, bash, stateOf };

describe('stop versus return to editor', () => testStopping(helpers));
describe('while it works', () => testWhileItWorks(helpers));
describe('the composer', () => testComposer(helpers));
describe('the terminal', () => testTerminal(helpers));
