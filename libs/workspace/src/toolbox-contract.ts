import type {
  Answer,
  ApprovalMode,
  ApprovalRequest,
  ApprovalRule,
  BlobRef,
  ClarificationRequest,
  Delegation,
  FileChange,
  HookVerdict,
  InstructionFile,
  McpTool,
  SeenFile,
  ToolResult,
  ToolSet,
} from '@coppice/protocol';
import type { KnownSecret } from '@coppice/tools';
import type { Installation } from './approval/installation';
import type { McpLaunch } from './mcp/launch';

export interface ApprovalPolicy {
  readonly mode: ApprovalMode;
  readonly allow: readonly ApprovalRule[];
  /** These win over the mode and over `allow`. */
  readonly deny: readonly ApprovalRule[];
}

export interface McpAccess {
  /** As the session's model was told of them. */
  readonly tools: readonly McpTool[];
  /** As the server is configured now. Rejects, with the reason, if the session no longer has it. */
  launchOf(server: string): Promise<McpLaunch>;
}

/** The session that a call belongs to. */
export interface CallScope {
  readonly sessionId: string;
  readonly runId: string;
  /** For a spawned agent: the session that a person works in. */
  readonly rootSessionId?: string | undefined;
  readonly cwd: string;
  /** Exactly what commands get: the services' secrets are already gone from it. */
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Masked in whatever a call gives back. */
  readonly secrets: readonly KnownSecret[];
  readonly tools: ToolSet | undefined;
  readonly policy: ApprovalPolicy;
  /** Where sandboxed commands may write, besides `cwd`. */
  readonly sandboxWritable: readonly string[];
  /** The folders of Coppice's home, and those of its files that may be links to elsewhere. */
  readonly ownPaths: readonly string[];
  /** The Coppice that is running, which a session mustn't change unasked. */
  readonly installation?: Installation;
  /** What the model had seen of files when it made the call. */
  readonly seenFiles: readonly SeenFile[];
  readonly mcp: McpAccess;
  /** See PrepareCallsRequest for these two. */
  readonly hookVerdicts?: Readonly<Record<string, HookVerdict>> | undefined;
  readonly isForScript?: boolean | undefined;
  /** See PrepareCallsRequest. */
  readonly knownInstructions?: readonly InstructionFile[] | undefined;
  /** With a worktree: the top of the project's own checkout, after symlinks. */
  readonly checkout?: string | undefined;
  /** See Session.project. */
  readonly project?: string | undefined;
  /** Unset, only `write` and `edit` record their changes. */
  readonly recording?: Recording | undefined;
}

export interface Recording {
  /** Tells this installation from the user's others, which keep their own indexes. */
  readonly homeDir: string;
  /** See PrepareCallsRequest. */
  readonly longCommandMs: number;
  /** Set, to the run's id, for a command that runs again if it is cut off. */
  readonly repeatsIn?: string | undefined;
}

export interface CallIo {
  readonly ticket?: string;
  /** Tells the user something, with the result. */
  readonly warn?: (warning: string) => void;
  /** Ends the call at once, with a STOPPED result. */
  readonly signal: AbortSignal;
  /** Output as it appears, for people who watch. */
  onOutput(text: string): void;
  /** Puts a question to the user while the call runs. */
  readonly ask: (request: ApprovalRequest) => Promise<Answer>;
  saveBlob(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<BlobRef>;
  /** Resolves once the store has these changes and their blobs. Only then may they be made. */
  recordChanges(changes: FileChange[]): Promise<void>;
  /** The content of the blob that the prepared call asked for. */
  readonly inputBlob?: Uint8Array | undefined;
}

export type PreparedCall =
  /** An unknown tool, bad arguments, an edit that can't apply, or a deny rule. */
  | { readonly kind: 'refused'; readonly result: ToolResult }
  | { readonly kind: 'clarification'; readonly clarification: ClarificationRequest }
  | { readonly kind: 'delegation'; readonly delegation: Delegation }
  | {
      readonly kind: 'runnable';
      /** Such a call is recorded before it starts, and never run twice. */
      readonly mayChangeSomething: boolean;
      /** Set if a person has to approve the call first. */
      readonly approval: ApprovalRequest | undefined;
      /** The user has chosen to let its secrets through. */
      readonly isUnmasked: boolean;
      readonly inputBlob: string | undefined;
      /** Unset for a tool that the runner carries out. It never rejects: a failure is a result that the model reads. */
      readonly run: ((io: CallIo) => Promise<ToolResult>) | undefined;
    };
