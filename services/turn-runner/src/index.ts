import {
  contextUse,
  directoryCommands,
  mcpCheck,
  mcpPrompt,
  mcpSignIn,
  mcpStates,
  modelCheck,
  owedRuns,
  preflight,
  type Query,
  requestFrame,
  rewind,
  type Subscription,
  usableModels,
} from '@coppice/bus';
import { createWorker, Executions, type WorkerOptions } from '@coppice/execution';
import {
  BlobServiceDefinition,
  HostUse,
  type Problem,
  required,
  SearchServiceDefinition,
  TaskServiceDefinition,
  toProblem,
} from '@coppice/protocol';
import type { Service } from '@coppice/runtime';
import { measureContext } from './context-use';
import { answerModelCheck, checkSession, offeredModels, requestFrameOf } from './queries';
import { previewRewind } from './rewind/examine';
import { beginRewind } from './rewind/run';
import { type Answered, type Runner, type SharedRunner, withHost } from './runner';
import { Scripts } from './script-pool';
import {
  answerCommands,
  answerMcpCheck,
  answerMcpPrompt,
  answerMcpSignIn,
  answerMcpStates,
} from './setup-queries';
import { beginTurn } from './turn/turn';
import { beginWorktreeOrder } from './worktree-order';

export async function startTurnRunner(
  options: WorkerOptions & Partial<Pick<SharedRunner, 'isHostInProcess'>>,
): Promise<Service> {
  const { store, bus, isHostInProcess = false } = options;
  const runner: SharedRunner = {
    ...createWorker('turn-runner', options),
    blobs: store.client(BlobServiceDefinition),
    search: store.client(SearchServiceDefinition),
    tasks: store.client(TaskServiceDefinition),
    isHostInProcess,
    scripts: new Scripts(),
  };
  const executions = await Executions.start(runner, (execution) =>
    (execution.run.rewind ? beginRewind : execution.run.worktree ? beginWorktreeOrder : beginTurn)(
      withHost(runner, execution.session.host, () => execution.people),
      execution,
    ),
  );
  const runnerFor = (use = HostUse.create()): Runner => withHost(runner, use.host, () => [use.person]);
  const respond = <Question, Reply extends { problem: Problem | undefined }>(
    query: Query<Question, Reply>,
    answer: (question: Question) => Promise<NoInfer<Answered<Reply>>>,
  ): Promise<Subscription> =>
    bus.respond(query, async (question) => {
      const empty = query.reply.decode(new Uint8Array());
      try {
        return { ...empty, ...(await answer(question)) };
      } catch (error) {
        return { ...empty, problem: toProblem(error) };
      }
    });
  const intake = await Promise.all([
    respond(preflight, (query) => checkSession(runnerFor(query.hostUse), query)),
    respond(rewind, ({ request, hostUse }) =>
      previewRewind(runnerFor(hostUse), required(request, 'the request')),
    ),
    bus.respond(requestFrame, ({ session }) => requestFrameOf(runner, required(session, 'the session'))),
    respond(contextUse, async ({ session }) => ({
      use: await measureContext(runner, required(session, 'the session')),
    })),
    respond(usableModels, (query) => offeredModels(runner, query)),
    respond(modelCheck, (query) => answerModelCheck(runner, query)),
    respond(directoryCommands, (query) => answerCommands(runnerFor(query.setup?.hostUse), query)),
    respond(mcpCheck, (query) => answerMcpCheck(runnerFor(query.hostUse), query)),
    respond(mcpStates, (query) => answerMcpStates(runnerFor(query.hostUse), query)),
    respond(mcpPrompt, (query) => answerMcpPrompt(runnerFor(query.setup?.hostUse), query)),
    respond(mcpSignIn, (query) => answerMcpSignIn(runnerFor(query.setup?.hostUse), query)),
    // A wake-up is acknowledged at once: if this runner dies before its claim, the sweep sends another.
    bus.consume(owedRuns, async (owed) => void executions.wake(owed)),
  ]);

  return {
    async check() {
      executions.check();
      await Promise.all([store.check(), bus.check()]);
    },
    async stop() {
      await Promise.all(intake.map((subscription) => subscription.close()));
      await executions.close();
      runner.scripts.close();
    },
  };
}
