const KB = 1024;
const MB = 1024 * KB;

export const LIMITS = {
  messageTextBytes: 8 * MB,
  /** An imported entry: the largest message, and room for what goes with it. */
  entryBytes: 9 * MB,
  attachmentBytes: 32 * MB,
  attachmentsPerMessage: 100,
  waitingInputs: 1000,
  transcriptLineBytes: 64 * MB,
  /** An agent's agent can't spawn one. */
  spawnDepth: 2,
  agentsPerRun: 32,
  /** How often Stop hooks may send the agent back for one prompt. */
  stopHookBlocks: 8,
  scriptCalls: 1000,
  /** Of the arguments and the results of all of a script's calls. */
  scriptDataBytes: 16 * MB,
  scriptMemoryBytes: 64 * MB,
  /** Also the most whose versions one call records. */
  filesPerRewind: 4000,
  attempts: 16,
  hostsPerToken: 256,
  /** Of the git objects that a move to another host carries, compressed. */
  movedWorkBytes: 48 * MB,
  /** Of the earlier versions that a fork's worktree begins with. They reach its host in one request. */
  forkedFilesBytes: 128 * MB,
  jsonNesting: 256,
  /** In one line or one call. Parsed, a small value takes some twenty times the memory of its text. */
  jsonValues: 1_000_000,
  pathBytes: 4 * KB,
  searchQueryBytes: 4 * KB,
  roleBytes: 32 * KB,
  /** Also of a resident's brief. */
  goalBytes: 16 * KB,
  taskBytes: 16 * KB,
  /** Of each of the two memory files. */
  memoryBytes: 16 * KB,
  /** Of each AGENTS.md and its like. */
  instructionFileBytes: 64 * 1024,
  /** Of those that a client gives one session. */
  mcpServers: 64,
  /** Longer tool output goes to a blob, and the model sees its two ends. */
  toolOutputBytes: 50 * KB,
  blobChunkBytes: 256 * KB,
  /** Far enough above the largest message text that a larger one is refused by name, not by gRPC. */
  rpcMessageBytes: 64 * MB,
} as const;

export const DEFAULT_PROFILE = 'default';
/** The workspace host that runs beside the services. */
export const DEFAULT_HOST = 'server';
export const DEFAULT_ROLE = 'coder';

export const EFFORTS = ['off', 'minimal', 'low', 'medium', 'high', 'xhigh'] as const;
export type Effort = (typeof EFFORTS)[number];

/** Parts `provider/model:effort`. A colon alone doesn't mark an effort: Ollama has names like `qwen3:8b`. */
export function splitEffort(name: string): { model: string; effort?: Effort } {
  const effort = EFFORTS.find((candidate) => name.toLowerCase().endsWith(`:${candidate}`));
  return effort ? { model: name.slice(0, -effort.length - 1), effort } : { model: name };
}
