import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describeError } from '@coppice/protocol';
import { checkHistory } from './check/check-history';
import { readOptions, USAGE } from './options';
import { type ChaosOptions, runChaos } from './run-chaos';
import { summaryOf, tally } from './summary';

const MAX_VIOLATIONS_SHOWN = 20;

function optionsOrExit(): ChaosOptions {
  try {
    return readOptions(process.argv.slice(2));
  } catch (error) {
    console.error(`${describeError(error)}\nUsage: ${USAGE}`);
    process.exit(2);
  }
}

const options = optionsOrExit();
const { seed, faults, sessions, leaseTtlMs } = options;
const lease = leaseTtlMs ? `a lease of ${leaseTtlMs} ms` : 'the default lease';
console.log(`Seed ${seed}: ${sessions} sessions, ${faults} faults, ${lease}.\n`);

const onProgress = (line: string): void =>
  console.log(`${process.uptime().toFixed(0).padStart(4)} s  ${line}`);
const { history, logs } = await runChaos({ ...options, onProgress });
const violations = checkHistory(history);
console.log(`\n${summaryOf(history).join('\n')}\n`);

for (const { rule, detail, sessionId } of violations.slice(0, MAX_VIOLATIONS_SHOWN))
  console.log(`${rule}: ${detail}${sessionId ? ` (session ${sessionId.slice(0, 8)})` : ''}`);
console.log(`Violations: ${tally(violations.map(({ rule }) => rule))}.`);

const dir = resolve('.cache/chaos');
rmSync(dir, { recursive: true, force: true });
mkdirSync(dir, { recursive: true });
// A long run's history is more than one string can hold.
const { sessions: histories, ...rest } = history;
for (const each of histories) writeFileSync(join(dir, `${each.sessionId}.json`), JSON.stringify(each));
writeFileSync(join(dir, 'run.json'), JSON.stringify({ options, violations, ...rest }));
writeFileSync(join(dir, 'stack.log'), logs);
console.log(`The history and the stack's log are in ${dir}.`);
process.exitCode = violations.length === 0 ? 0 : 1;
