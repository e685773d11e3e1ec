import {
  AgentProgress,
  ChannelsChanged,
  CommandsQuery,
  CommandsReply,
  ContextUseQuery,
  ContextUseReply,
  Delta,
  DraftQuery,
  DraftReply,
  EventBatch,
  Holdup,
  HostFrame,
  HostFrameReply,
  HostLinked,
  McpCheckReply,
  McpPromptQuery,
  McpPromptReply,
  McpSignInQuery,
  McpSignInReply,
  McpStatesReply,
  ModelCheckQuery,
  ModelCheckReply,
  ModelsQuery,
  ModelsReply,
  PreflightQuery,
  PreflightReply,
  ProAccountQuery,
  ProAccountReply,
  RequestFrame,
  RequestFrameQuery,
  RewindQuery,
  RewindReply,
  RollCall,
  RunOwed,
  RunSignal,
  ServiceInstance,
  Session,
  SetupQuery,
  TokenRevoked,
} from '@coppice/protocol';
import type { Query, Topic, WorkQueue } from './bus';
import { token } from './subject-token';

export const owedRuns: WorkQueue<RunOwed> = {
  name: 'runs',
  codec: RunOwed,
  // A caller may choose a run's id, so it is unique only within its session.
  keyOf: ({ sessionId, runId }) => `${sessionId} ${runId}`,
};

export const runStops: Topic<RunSignal> = { subject: 'coppice.run.stop', codec: RunSignal };

export const tokenRevocations: Topic<TokenRevoked> = {
  subject: 'coppice.token.revoked',
  codec: TokenRevoked,
};

export const channelChanges: Topic<ChannelsChanged> = {
  subject: 'coppice.channels.changed',
  codec: ChannelsChanged,
};

export const sessionEvents = (sessionId: string): Topic<EventBatch> => ({
  subject: `coppice.session.${token(sessionId)}.events`,
  codec: EventBatch,
});

export const sessionDeltas = (sessionId: string): Topic<Delta> => ({
  subject: `coppice.session.${token(sessionId)}.deltas`,
  codec: Delta,
});

/** The progress of the agents that the session has spawned. */
export const sessionAgents = (sessionId: string): Topic<AgentProgress> => ({
  subject: `coppice.session.${token(sessionId)}.agents`,
  codec: AgentProgress,
});

export const sessionHoldups = (sessionId: string): Topic<Holdup> => ({
  subject: `coppice.session.${token(sessionId)}.holdups`,
  codec: Holdup,
});

export const profileSessions = (profile: string): Topic<Session> => ({
  subject: `coppice.profile.${token(profile)}.sessions`,
  codec: Session,
});

export const executionDraft = (executionId: string): Query<DraftQuery, DraftReply> => ({
  subject: `coppice.execution.${token(executionId)}.draft`,
  question: DraftQuery,
  reply: DraftReply,
});

export const preflight: Query<PreflightQuery, PreflightReply> = {
  subject: 'coppice.runner.preflight',
  question: PreflightQuery,
  reply: PreflightReply,
};

export const requestFrame: Query<RequestFrameQuery, RequestFrame> = {
  subject: 'coppice.runner.request-frame',
  question: RequestFrameQuery,
  reply: RequestFrame,
};

export const contextUse: Query<ContextUseQuery, ContextUseReply> = {
  subject: 'coppice.runner.context-use',
  question: ContextUseQuery,
  reply: ContextUseReply,
};

export const rewind: Query<RewindQuery, RewindReply> = {
  subject: 'coppice.runner.rewind',
  question: RewindQuery,
  reply: RewindReply,
};

export const proAccount: Query<ProAccountQuery, ProAccountReply> = {
  subject: 'coppice.predictor.pro-account',
  question: ProAccountQuery,
  reply: ProAccountReply,
};

export const usableModels: Query<ModelsQuery, ModelsReply> = {
  subject: 'coppice.runner.models',
  question: ModelsQuery,
  reply: ModelsReply,
};

export const modelCheck: Query<ModelCheckQuery, ModelCheckReply> = {
  subject: 'coppice.runner.model-check',
  question: ModelCheckQuery,
  reply: ModelCheckReply,
};

export const directoryCommands: Query<CommandsQuery, CommandsReply> = {
  subject: 'coppice.runner.commands',
  question: CommandsQuery,
  reply: CommandsReply,
};

export const mcpCheck: Query<SetupQuery, McpCheckReply> = {
  subject: 'coppice.runner.mcp-check',
  question: SetupQuery,
  reply: McpCheckReply,
};

export const mcpStates: Query<SetupQuery, McpStatesReply> = {
  subject: 'coppice.runner.mcp-states',
  question: SetupQuery,
  reply: McpStatesReply,
};

export const mcpPrompt: Query<McpPromptQuery, McpPromptReply> = {
  subject: 'coppice.runner.mcp-prompt',
  question: McpPromptQuery,
  reply: McpPromptReply,
};

export const mcpSignIn: Query<McpSignInQuery, McpSignInReply> = {
  subject: 'coppice.runner.mcp-sign-in',
  question: McpSignInQuery,
  reply: McpSignInReply,
};

export const hostFrames = (name: string): Query<HostFrame, HostFrameReply> => ({
  subject: `coppice.host.${token(name)}.frames`,
  question: HostFrame,
  reply: HostFrameReply,
});

export const hostLinks = (name: string): Topic<HostLinked> => ({
  subject: `coppice.host.${token(name)}.linked`,
  codec: HostLinked,
});

/** The same for all hosts together. */
export const allHostLinks: Topic<HostLinked> = { subject: 'coppice.hosts.linked', codec: HostLinked };

export const rollCall: Query<RollCall, ServiceInstance> = {
  subject: 'coppice.roll-call',
  question: RollCall,
  reply: ServiceInstance,
};
