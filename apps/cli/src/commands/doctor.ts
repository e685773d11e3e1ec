import { describeError } from '@coppice/protocol';
import type { Cli, Report } from '../cli';
import type { Finding } from '../doctor/finding';
import { checkGateway } from '../doctor/gateway';
import { checkDisk, checkGit, checkHome, checkNode } from '../doctor/machine';
import { checkProfile } from '../doctor/profile';
import { EXIT } from '../failure';
import { type Line, type Span, styled } from '../screen/screen';

const CHECKS: Record<string, (cli: Cli) => Promise<Finding[]>> = {
  node: checkNode,
  home: checkHome,
  config: checkProfile,
  gateway: checkGateway,
  git: checkGit,
  disk: checkDisk,
};

const MARKS: Record<Finding['status'], Span> = {
  ok: styled('green', 'ok       '),
  warning: styled('yellow', 'warning  '),
  problem: styled('red', 'problem  '),
};

export async function run(cli: Cli): Promise<Report> {
  const results = await Promise.all(
    Object.entries(CHECKS).map(([name, check]) =>
      check(cli).catch((error: unknown): Finding[] => [
        { name, status: 'problem', message: describeError(error), advice: null },
      ]),
    ),
  );
  const checks = results.flat();
  const ok = checks.every(({ status }) => status !== 'problem');
  return { json: { ok, checks }, lines: linesOf(checks), exitCode: ok ? 0 : EXIT.failed };
}

function linesOf(checks: readonly Finding[]): Line[] {
  const width = Math.max(...checks.map(({ name }) => name.length)) + 2;
  const margin = `\n${' '.repeat('warning  '.length + width)}`;
  return checks.map(({ name, status, message, advice }) => [
    MARKS[status],
    styled('bold', name.padEnd(width)),
    (advice ? `${message}\n${advice}` : message).replaceAll('\n', margin),
  ]);
}
