import {
  BackupStoreServiceDefinition,
  BlobServiceDefinition,
  Caller,
  CALLER_HEADER,
  ChangeServiceDefinition,
  ChannelServiceDefinition,
  ChannelStoreServiceDefinition,
  ExportServiceDefinition,
  GatewayStoreServiceDefinition,
  GcStoreServiceDefinition,
  ImportServiceDefinition,
  InputServiceDefinition,
  OperationsServiceDefinition,
  ResidentServiceDefinition,
  RunServiceDefinition,
  ScheduleServiceDefinition,
  SearchServiceDefinition,
  SessionServiceDefinition,
  type SubmitInputRequest,
  TaskServiceDefinition,
  TeamServiceDefinition,
  TokenServiceDefinition,
  TreeServiceDefinition,
  WorkerStoreServiceDefinition,
} from '@coppice/protocol';
import { bind, type Binding } from '@coppice/runtime';
import type { CallContext } from 'nice-grpc-common';
import type { Store } from './change/store';
import { explainDatabaseError } from './database/errors';
import { maintainDatabase } from './database/maintain';
import { readRecords } from './features/backup/read-records';
import { getBlob, putBlob, saveBlobs } from './features/blobs';
import { getChanges, listChangedTurns } from './features/changes';
import {
  holdChannels,
  listChannels,
  removeChannel,
  reportChannel,
  saveChannel,
} from './features/channels/channels';
import {
  bindChat,
  findDeliveries,
  joinChat,
  noteMessage,
  readChat,
  saveChat,
  saveNotices,
} from './features/channels/chats';
import { noteDueTask } from './features/channels/due-tasks';
import { acceptPairing, meetSender, removePairing } from './features/channels/members';
import { exportSession } from './features/export/export-session';
import { getRollout } from './features/export/rollouts';
import { archiveSessions } from './features/gc/archive';
import { reclaimStorage } from './features/gc/reclaim';
import { listHosts, readHost, removeHost, saveHost } from './features/hosts';
import { importSession } from './features/import/import-session';
import { getSpend, getStorage, listWork } from './features/operations';
import { cancelInput, clearQueue, listQueue, peekQueue, steerInput, updateInput } from './features/queues';
import {
  addResident,
  changeResident,
  listResidents,
  removeResident,
  wakeResident,
} from './features/residents';
import { settleRestore } from './features/restore/lease';
import { restoreRecords } from './features/restore/restore-records';
import { addSchedule, listSchedules, readDueSchedule, removeSchedule, takeTick } from './features/schedules';
import { readCompacted, searchEntries } from './features/search/search-entries';
import { searchSessions } from './features/search/search-sessions';
import {
  addNote,
  changeGoal,
  configureSession,
  createSession,
  deleteSession,
  readMcpServers,
  reloadSession,
  renameSession,
  setMcpServers,
  setQueueModes,
} from './features/sessions/edit';
import { findSession, listSessions } from './features/sessions/list';
import { moveSession } from './features/sessions/move';
import { endSignIn, findSignIn, saveSignIn } from './features/sign-ins';
import { addTask, getTask, listTasks, removeTask, submitForTask, updateTask } from './features/tasks';
import {
  createToken,
  findRevoked,
  findToken,
  listTokens,
  revokeToken,
  saveInvitation,
  updateToken,
  useInvitation,
} from './features/tokens';
import { excludeEntry, navigate, setLabel } from './features/tree/edit';
import { forkSession, listForks } from './features/tree/fork';
import { readThread, readTree } from './features/tree/read';
import { readBlobs } from './rows/blobs';
import { readEvents, readPositions } from './rows/events';
import { withOwnersOverride } from './rows/hosts';
import { readSession } from './rows/sessions';
import { claimRun, giveUpRun, renewLeases } from './turn/claim';
import { getContext } from './turn/context';
import { answerQuestion } from './turn/questions';
import { planRewind } from './turn/rewind';
import { countRuns, getRun } from './turn/runs';
import { readInstructions } from './turn/settings';
import { recordSpend } from './turn/spend';
import { commitStep } from './turn/step';
import { cancelRetry, continueSession, requestStop } from './turn/stop';
import { answerPlan, getInput, submitInput } from './turn/submit';
import { compactSession } from './turn/summaries';
import { orderWorktree } from './turn/worktree-orders';

type Operation<Request, Result> = (store: Store, request: Request) => Promise<Result>;
type Handler<Request, Response> = (request: Request, context: CallContext) => Promise<Response>;

/** For a method of a public service that the gateway doesn't pass on. */
function servedByGateway(): never {
  throw new Error('The gateway serves this method by itself.');
}

/** The store trusts its callers: the gateway has validated each request, and filled in ids and defaults. */
export function bindApi(shared: Omit<Store, 'caller'>): Binding[] {
  function storeFor({ metadata }: CallContext): Store {
    const caller = metadata.get(CALLER_HEADER);
    return { ...shared, caller: caller ? Caller.decode(caller) : Caller.create() };
  }

  function call<Request, Response>(operation: Operation<Request, Response>): Handler<Request, Response> {
    return (request, context) =>
      operation(storeFor(context), request).catch((error: unknown) => {
        throw explainDatabaseError(error);
      });
  }

  function stream<Request, Response>(
    operation: (store: Store, request: Request) => AsyncIterable<Response>,
  ): (request: Request, context: CallContext) => AsyncIterable<Response> {
    return async function* (request, context) {
      try {
        yield* operation(storeFor(context), request);
      } catch (error) {
        throw explainDatabaseError(error);
      }
    };
  }

  /** For a response with one field. */
  function callFor<Key extends string, Request, Result>(
    key: Key,
    operation: Operation<Request, Result>,
  ): Handler<Request, Record<Key, Result>> {
    return call(
      async (store, request) => ({ [key]: await operation(store, request) }) as Record<Key, Result>,
    );
  }

  function callForEmpty<Request>(operation: Operation<Request, void>): Handler<Request, object> {
    return call((store, request) => operation(store, request).then(() => ({})));
  }

  return [
    bind(SessionServiceDefinition, {
      createSession: callFor('session', createSession),
      getSession: callFor(
        'session',
        async (store, { sessionId }) => (await readSession(store, sessionId)).stored.session,
      ),
      findSession: callFor('session', findSession),
      listSessions: call(listSessions),
      getContext: call(getContext),
      configureSession: callFor('session', configureSession),
      reloadSession: callFor('session', reloadSession),
      setMcpServers: callForEmpty(setMcpServers),
      renameSession: callFor('session', renameSession),
      changeGoal: callFor('session', changeGoal),
      addNote: callFor('session', addNote),
      moveSession: callFor('session', moveSession),
      deleteSession: callForEmpty((store, request) => deleteSession(withOwnersOverride(store), request)),
    }),
    bind(TreeServiceDefinition, {
      readTree: call(readTree),
      readThread: call(readThread),
      navigate: call(navigate),
      setLabel: callFor('session', setLabel),
      excludeEntry: callFor('session', excludeEntry),
      forkSession: call(forkSession),
      listForks: call(listForks),
    }),
    bind(ChangeServiceDefinition, {
      getChanges: call(getChanges),
      listChangedTurns: callFor('turns', listChangedTurns),
    }),
    bind(SearchServiceDefinition, {
      searchSessions: call(searchSessions),
      searchEntries: call(searchEntries),
    }),
    bind(InputServiceDefinition, {
      submitInput: callFor('status', (store, request: SubmitInputRequest) =>
        request.task ? submitForTask(store, request, request.task) : submitInput(store, request),
      ),
      getInput: callFor('status', getInput),
      listQueue: call(listQueue),
      peekQueue: call(peekQueue),
      clearQueue: callFor('inputs', clearQueue),
      steerInput: callFor('input', steerInput),
      updateInput: callFor('input', updateInput),
      cancelInput: callFor('input', cancelInput),
      setQueueModes: callFor('modes', setQueueModes),
    }),
    bind(RunServiceDefinition, {
      getRun: call(getRun),
      abortRun: call((store, request) => requestStop(withOwnersOverride(store), request)),
      continueSession: call(continueSession),
      cancelRetry: callFor('run', cancelRetry),
      answerPlan: callFor('status', answerPlan),
      compactSession: call(compactSession),
      answerQuestion: call(answerQuestion),
    }),
    bind(ImportServiceDefinition, { importSession: call(importSession) }),
    bind(ExportServiceDefinition, { exportSession: stream(exportSession), getRollout: call(getRollout) }),
    bind(BlobServiceDefinition, {
      putBlob: callFor('blob', putBlob),
      getBlob: stream(getBlob),
    }),
    bind(BackupStoreServiceDefinition, {
      readRecords: stream(readRecords),
      restoreRecords: callFor('sessions', restoreRecords),
      settleRestore: callFor('state', ({ sql }, request) => settleRestore(sql, request)),
    }),
    bind(OperationsServiceDefinition, {
      listWork: call(listWork),
      getSpend: call(getSpend),
      getStorage: call(getStorage),
    }),
    bind(ScheduleServiceDefinition, {
      addSchedule: callFor('schedule', addSchedule),
      listSchedules: call(listSchedules),
      removeSchedule: callFor('schedule', removeSchedule),
    }),
    bind(ResidentServiceDefinition, {
      addResident: callFor('session', addResident),
      listResidents: call(listResidents),
      changeResident: callFor('session', changeResident),
      wakeResident: callFor('session', wakeResident),
      removeResident: callFor('session', removeResident),
    }),
    bind(TaskServiceDefinition, {
      addTask: callFor('task', addTask),
      getTask: callFor('task', getTask),
      listTasks: call(listTasks),
      updateTask: callFor('task', updateTask),
      removeTask: callForEmpty(removeTask),
    }),
    bind(ChannelServiceDefinition, {
      addChannel: servedByGateway,
      listChannels: callFor('channels', listChannels),
      removeChannel: callForEmpty(removeChannel),
      acceptPairing: call(acceptPairing),
      removePairing: callForEmpty(removePairing),
      joinChat: callFor('member', joinChat),
    }),
    bind(ChannelStoreServiceDefinition, {
      saveChannel: callFor('channel', saveChannel),
      holdChannels: call(holdChannels),
      reportChannel: callForEmpty(reportChannel),
      meetSender: call(meetSender),
      findDeliveries: call(findDeliveries),
      saveChat: call(saveChat),
      saveNotices: callForEmpty(saveNotices),
      noteDueTask: callForEmpty(noteDueTask),
      readChat: callFor('chat', readChat),
      bindChat: callForEmpty(bindChat),
      noteMessage: callFor('note', noteMessage),
    }),
    bind(TokenServiceDefinition, {
      createToken: call(createToken),
      listTokens: call(listTokens),
      revokeToken: call(revokeToken),
      updateToken: callFor('token', updateToken),
      createInvitation: servedByGateway,
    }),
    bind(TeamServiceDefinition, {
      listHosts: call(listHosts),
      removeHost: callForEmpty(removeHost),
      getCaller: servedByGateway,
      revokeOwnToken: call((store) => revokeToken(store, { name: store.caller.tokenName })),
    }),
    bind(WorkerStoreServiceDefinition, {
      claimRun: call(claimRun),
      commitStep: call(commitStep),
      giveUpRun: callForEmpty(giveUpRun),
      renewLeases: call(({ sql }, request) => renewLeases(sql, request)),
      readInstructions: call(({ sql }, { sessionId }) => readInstructions(sql, sessionId)),
      readMcpServers: call(({ sql }, { sessionId }) => readMcpServers(sql, sessionId)),
      readCompacted: callFor('entries', readCompacted),
      recordSpend: call(recordSpend),
      planRewind: call(planRewind),
      saveBlobs: callFor('blobs', saveBlobs),
      readBlobs: callFor('blobs', async ({ sql }, { blobs }) => blobs.map(await readBlobs(sql, blobs))),
    }),
    bind(GatewayStoreServiceDefinition, {
      readEvents: callFor('batch', readEvents),
      readPositions: callFor('positions', readPositions),
      countRuns: call(countRuns),
      findToken: callFor('token', findToken),
      findRevoked: callFor('sha256s', findRevoked),
      saveInvitation: callFor('invitation', saveInvitation),
      useInvitation: callFor('token', useInvitation),
      saveHost: callForEmpty(saveHost),
      readHost: callFor('host', readHost),
      saveSignIn: call(saveSignIn),
      findSignIn: callFor('tokenSha256', findSignIn),
      endSignIn: call(endSignIn),
      readDueSchedule: call(readDueSchedule),
      orderWorktree: call(orderWorktree),
      takeTick: callForEmpty(takeTick),
    }),
    bind(GcStoreServiceDefinition, {
      reclaimStorage: call(reclaimStorage),
      archiveSessions: callFor('archive', archiveSessions),
      maintainDatabase: callFor('wal', ({ sql }, { apply }) => maintainDatabase(sql, apply)),
    }),
  ];
}
