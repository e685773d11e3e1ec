import {
  connectHost,
  directoryCommands,
  mcpCheck,
  modelCheck,
  owedRuns,
  preflight,
  requestFrame,
  rewind,
  TICKET_START_MS,
  usableModels,
} from '@coppice/bus';
import { createWorker, Executions, type WorkerOptions } from '@coppice/execution';
import { BlobServiceDefinition, required, SearchServiceDefinition } from '@coppice/protocol';
import type { Service } from '@coppice/runtime';
import {
  answerCommands,
  answerMcpCheck,
  answerModelCheck,
  checkSession,
  offeredModels,
  requestFrameOf,
} from './queries';
import { previewRewind } from './rewind/examine';
import { beginRewind } from './rewind/run';
import type { Runner } from './runner';
import { beginTurn } from './turn/turn';
import { beginWorktreeOrder } from './worktree-order';

/**
 * How long a run keeps its runner while the host is away, as for a restart. Then it waits in the store, where a stop
 * ends it at once, so any ticket that it has must be too old to start.
 */
const HOST_PATIENCE_MS = TICKET_START_MS + 1000;

export async function startTurnRunner(
  options: WorkerOptions & Partial<Pick<Runner, 'isHostInProcess'>>,
): Promise<Service> {
  const { store, bus, isHostInProcess = false } = options;
  const runner: Runner = {
    ...createWorker('turn-runner', options),
    blobs: store.client(BlobServiceDefinition),
    search: store.client(SearchServiceDefinition),
    host: connectHost(bus, HOST_PATIENCE_MS),
    isHostInProcess,
  };
  const executions = await Executions.start(runner, (execution) =>
    (execution.run.rewind ? beginRewind : execution.run.worktree ? beginWorktreeOrder : beginTurn)(
      runner,
      execution,
    ),
  );
  const intake = await Promise.all([
    bus.respond(preflight, (query) => checkSession(runner, query)),
    bus.respond(rewind, (request) => previewRewind(runner, request)),
    bus.respond(requestFrame, ({ session }) => requestFrameOf(runner, required(session, 'the session'))),
    bus.respond(usableModels, (query) => offeredModels(runner, query)),
    bus.respond(modelCheck, (query) => answerModelCheck(runner, query)),
    bus.respond(directoryCommands, (query) => answerCommands(runner, query)),
    bus.respond(mcpCheck, (query) => answerMcpCheck(runner, query)),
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
    },
  };
}
