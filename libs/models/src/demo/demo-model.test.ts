import { execFileSync } from 'node:child_process';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ApprovalMode } from '@coppice/protocol';
import { replyText } from '@coppice/thread';
import { BUILT_IN_TOOLS } from '@coppice/tools';
import { Toolbox } from '@coppice/workspace/toolbox';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { ask, assistant, callsOf, result, user } from '../../test/conversation';
import { demoModel } from './demo-model';

let cwd;
let toolbox;

beforeEach(async () => {
  cwd = await mkdtemp(join(tmpdir(), 'coppice-demo-'));
  toolbox = new Toolbox();
});
afterEach(() => Promise.all([toolbox.close(), rm(cwd, { recursive: true })]));

const env = () => ({ PATH: process.env.PATH, HOME: cwd, GIT_CEILING_DIRECTORIES: tmpdir() });
const git = (...words) =>
  execFileSync('git', ['-c', 'user.name=T', '-c', 'user.email=t@example.com', ...words], {
    cwd,
    env: env(),
    stdio: 'pipe',
  });

async function runTurn(prompt, tools?) {
  const scope = {
    sessionId: 's',
    cwd,
    env: env(),
    tools,
    secrets: [],
    ownPaths: [],
    mcp: { tools: [] },
    policy: { mode: ApprovalMode.ASK, allow: [], deny: [] },
  };
  const definitions = BUILT_IN_TOOLS.map(({ definition }) => definition).filter(
    ({ name }) => tools?.names.includes(name) ?? true,
  );
  const context = [user(prompt)];
  const used = [];
  for (;;) {
    const { message } = await ask(demoModel, context, { tools: definitions });
    expect(replyText(message)).toMatch(/scripted.*coppice login/is);
    const [call] = callsOf(message);
    if (!call) return { used, answer: replyText(message) };
    used.push(call.name);
    const prepared = await toolbox.prepare(call, scope);
    expect(prepared).toMatchObject({ kind: 'runnable', mayChangeSomething: false, approval: undefined });
    context.push(
      assistant(message),
      result(await prepared.run({ signal: new AbortController().signal, onOutput() {} })),
    );
  }
}

test('answers from what the real tools return', async () => {
  await writeFile(join(cwd, 'README.md'), '# Orchard\nCounts apples.\n');
  await writeFile(join(cwd, 'count.js'), 'const pears = 3;\n');
  git('init');
  git('add', '.');
  git('commit', '-m', 'Plant the first tree');
  expect(await runTurn('What is in this repository?')).toEqual({
    used: ['find', 'read', 'git'],
    answer: expect.stringMatching(/count\.js.*\n {4}Counts apples\..*Plant the first tree/s),
  });
  expect((await runTurn('Where is `pears`?')).answer).toContain('count.js:1:const pears');
  expect((await runTurn('Explain count.js.')).answer).toContain('count.js begins:\n\n    const pears');
});

test('reports a tool that fails, and uses only the tools that it is given', async () => {
  expect(await runTurn('Hello', { names: ['git'] })).toEqual({
    used: ['git'],
    answer: expect.stringContaining("The git tool didn't succeed"),
  });
});
