import { expect, test } from 'vitest';
import { Dice } from './dice';
import { planFaults } from './fault-plan';

const processes = ['turn-runner', 'turn-runner', 'newcomer'];
const plan = (seed, faults) =>
  planFaults(new Dice(seed, 'faults'), { faults, processes, leaseTtlMs: 10_000 });

test('a seed decides the plan', () => {
  expect(plan(1, 30)).toEqual(plan(1, 30));
  expect(plan(1, 30)).not.toEqual(plan(2, 30));
  expect(plan(1, 30).flat()).toHaveLength(30);
});

test('every service and server gets each of its faults before any comes again', () => {
  const kinds = plan(1, 11).flatMap((round) => round.map(({ action, target }) => `${action} ${target}`));
  expect(new Set(kinds).size).toBe(11);
  expect(kinds).toEqual(expect.arrayContaining(['freeze newcomer', 'restart postgres', 'wipe nats']));
  expect(kinds).not.toContain('wipe postgres');
});

test('a plan opens with a runner frozen past its lease, and then one killed', () => {
  const [[freeze], kill] = plan(1, 30);
  expect(freeze).toMatchObject({ action: 'freeze', target: 'turn-runner' });
  expect(freeze.lastsMs).toBeGreaterThan(10_000);
  expect(kill).toMatchObject([{ action: 'kill', target: 'turn-runner' }]);
});
