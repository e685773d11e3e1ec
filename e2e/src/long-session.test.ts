import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import {
  isSummaryRequest,
  smallWindowConfig,
  TOO_LONG,
  tokensIn,
  WINDOW_TOKENS,
} from './support/small-window';
import { ANY_MODE, useWorld } from './support/world';

const TURNS = 60;
const FILES_A_TURN = 5;
const FACT = 'The staging password hint is tangerine-4417.';
const words = (tokens) => 'and so on, '.repeat(Math.ceil((tokens * 4) / 11));
const call = (name, args) => ({ name, arguments: args });
const filesOf = (turn) =>
  Array.from({ length: FILES_A_TURN }, (_, index) => `src/part${(turn - 1) * FILES_A_TURN + index + 1}.txt`);

const world = useWorld(ANY_MODE);

/** Each turn writes files of its own. Some read others at once, and a few write most of a window. */
function callsOf(turn) {
  const contentOf = (index) => `${words(20)}\n`.repeat(turn % 10 === 0 && index === 0 ? 400 : 10);
  const reads = turn % 2 === 1 && turn > 1 ? filesOf(turn - 1).slice(0, 2) : [];
  return [
    ...filesOf(turn).map((path, index) => call('write', { path, content: contentOf(index) })),
    ...reads.map((path) => call('read', { path })),
  ];
}

test(`${TURNS} turns in a small window keep the goal, the files and a fact of turn 2`, async () => {
  const { model } = world;
  world.configure(smallWindowConfig(model));
  let tooLong = 0;
  model.respondBy((request) => {
    if (tokensIn(request) > WINDOW_TOKENS) return (tooLong++, TOO_LONG);
    // It keeps nothing, so what survives was carried by code.
    if (isSummaryRequest(request)) return `Work went on, ${words(900)}`;
    const { role, text } = request.messages.at(-1);
    if (request.prompt !== 'What was the hint?')
      return role === 'user' ? { toolCalls: callsOf(Number(/^Turn (\d+)/.exec(text)[1])) } : 'Done';
    if (role === 'user') return { toolCalls: [call('recall', { query: 'staging hint' })] };
    const [, entry] = /^Entry (\d+)/.exec(text) ?? [];
    return entry ? { toolCalls: [call('recall', { entry: Number(entry) })] } : text;
  });
  const session = await world.converse();
  const change = { $case: 'text', text: 'Ship the parser' };
  await session.call(({ sessions }) => sessions.changeGoal({ sessionId: session.id, change }));

  for (let turn = 1; turn <= TURNS; turn++) {
    const result = await session.turn(`Turn ${turn}. ${turn === 2 ? FACT : words(40)}`);
    expect({ turn, ...result }).toEqual({ turn, outcome: 'completed', answer: 'Done' });
  }
  await session.caughtUp();
  expect(session.session.counts.compactions).toBeGreaterThan(10);
  expect(readdirSync(`${session.session.cwd}/src`)).toHaveLength(TURNS * FILES_A_TURN);
  const last = JSON.stringify(model.lastRequest.body);
  expect(model.lastRequest.instructions).toContain('Ship the parser');
  const turns = Array.from({ length: TURNS }, (_, index) => index + 1);
  expect(turns.flatMap(filesOf).filter((file) => !last.includes(file))).toEqual([]);
  expect(last).not.toContain('tangerine');
  expect(model.lastRequest.messages[0].text).toContain('The recall tool');

  const { answer } = await session.turn('What was the hint?');
  expect(answer).toContain(`[User]\nTurn 2. ${FACT}`);
  expect(answer).toContain(filesOf(2)[0]);
  expect(tooLong).toBe(0);
}, 600_000);
