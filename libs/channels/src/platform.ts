// What a channel needs of a chat platform.
import { CoppiceError, ProblemCode } from '@coppice/protocol';

export interface Bot {
  readonly id: string;
  readonly name: string;
}

export interface Sender {
  /** For a thread, it is `CHAT/THREAD`. */
  readonly chatId: string;
  readonly userId: string;
}

/** In a group, only the messages that address the bot are passed on. */
export interface IncomingMessage extends Sender {
  /** Unique for the bot, and the same if the platform sends the message again. */
  readonly id: string;
  /** Only the bot and this person are in the chat. */
  readonly isOwnChat: boolean;
  /** Asked only of a stranger. */
  readUserName(): Promise<string>;
  /** Without the bot's name. */
  readonly text: string;
  readonly files: readonly IncomingFile[];
  /** The id of the bot's message that it replies to. */
  readonly repliesTo: string | undefined;
}

export interface IncomingFile {
  readonly name: string;
  readonly mediaType: string | undefined;
  readonly sizeBytes: number;
  open(signal: AbortSignal): Promise<Response>;
}

export interface ButtonPress extends Sender {
  readonly data: string;
}

/** The platform acknowledges what it has brought only once these have resolved. If they reject, it comes again. */
export interface Receiver {
  connected(): void;
  message(message: IncomingMessage): Promise<void>;
  /** Returns what to tell whoever pressed it, if anything. */
  press(press: ButtonPress): Promise<string>;
}

export interface Button {
  readonly label: string;
  /** Up to 64 bytes. */
  readonly data: string;
}

/** Whatever its text holds, it mentions nobody, is no command, and gets no preview of a link. */
export interface OutgoingMessage {
  readonly text: string;
  readonly isMarkdown?: boolean;
  readonly buttons?: readonly Button[];
}

/** Each method rejects with a PlatformError. */
export interface Platform {
  readonly maxTextLength: number;
  /** The least time between two messages to a chat and its threads. */
  pauseMsFor(chatId: string): number;
  /** Checks the tokens. */
  identify(signal: AbortSignal): Promise<Bot>;
  /** Resolves when the platform wants a new connection, or the signal aborts. */
  listen(bot: Bot, receiver: Receiver, signal: AbortSignal): Promise<void>;
  /** Returns the message's id. */
  send(chatId: string, message: OutgoingMessage, signal: AbortSignal): Promise<string>;
  /** Gives a message other text, and no buttons. */
  replace(chatId: string, messageId: string, text: string, signal: AbortSignal): Promise<void>;
}

/** Its message never holds a token. It is retryable unless the platform has refused the token, the chat or the request. */
export class PlatformError extends CoppiceError {
  /** How long the platform has asked us to wait. */
  readonly retryAfterMs: number;

  constructor(
    message: string,
    { retryable, retryAfterMs = 0 }: { retryable: boolean; retryAfterMs?: number },
  ) {
    super(retryable ? ProblemCode.UNAVAILABLE : ProblemCode.BAD_CONFIG, message, { retryable });
    this.retryAfterMs = retryAfterMs;
  }
}

/** The platform won't take this text, though it may take others for the same chat. */
export class MessageRefused extends PlatformError {
  constructor(message: string) {
    super(message, { retryable: false });
  }
}

export const ADD_AGAIN = 'Give the channel a new one with `coppice channel add`.';

export function splitChatId(chatId: string): { chat: string; thread: string | undefined } {
  const [chat = '', thread] = chatId.split('/');
  return { chat, thread };
}
