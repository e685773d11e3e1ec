import type { Environment, ProfileSettings } from '@coppice/profile';
import type { AssistantMessage, Entry, Problem } from '@coppice/protocol';

/** What decides which models can be used. */
export interface ModelAccess {
  readonly profile: ProfileSettings;
  readonly env: Environment;
  /** False if `env` is the server's, as on a stack. A variable that the user sets in a shell then changes nothing. */
  readonly hasOwnEnv?: boolean;
}

export interface ToolDefinition {
  readonly name: string;
  readonly description: string;
  /** A JSON Schema, of any draft. */
  readonly parameters: Record<string, unknown>;
}

export interface ReplyRequest {
  readonly sessionId: string;
  readonly instructions: string;
  /** The live context as it is stored. It is made valid for the model as the request is built. */
  readonly context: readonly Entry[];
  readonly tools: readonly ToolDefinition[];
  /** One of EFFORTS, or empty for the model's default. */
  readonly effort: string;
  /** For the one retry after MODEL_BAD_SIGNATURE. */
  readonly withoutReasoning: boolean;
  /** Lowers the model's own limit. */
  readonly maxOutputTokens?: number;
}

export interface ReplyIo {
  /** Ends the reply at once, with the stop reason STOPPED. */
  readonly signal: AbortSignal;
  readonly stallTimeoutMs: number;
  /** The pieces add up to exactly the reply's text parts, joined. */
  onText(text: string): void;
  onReasoning(text: string): void;
  readBlob(sha256: string): AsyncIterable<Uint8Array>;
}

export interface ReplyOutcome {
  /** As much as arrived, with its usage and cost. A cut reply holds no tool call. */
  readonly message: AssistantMessage;
  /** Set if the stop reason is FAILED. */
  readonly problem?: Problem;
  readonly retryAfterMs?: number;
  /** The problem is a limit that resets by itself, though too late for a retry. */
  readonly isUsageLimit?: boolean;
  /** Where the request had to differ from what the user chose, such as in its effort. */
  readonly warnings?: readonly string[];
}

export interface Model {
  /** `provider/model`, or `demo`. */
  readonly id: string;
  readonly contextWindow: number;
  /** Neither the config, the catalogue nor the server said what the window is. */
  readonly isWindowAssumed?: boolean;
  /** The part of the window before a dearer rate for long contexts begins. */
  readonly basePriceWindow: number;
  /** Without them its replies are recorded as free. */
  readonly hasPrices: boolean;
  /** Never rejects, and never sends the same request twice. */
  reply(request: ReplyRequest, io: ReplyIo): Promise<ReplyOutcome>;
}
