import { randomUUID } from 'node:crypto';
import type {
  LanguageModelV3FinishReason,
  LanguageModelV3StreamPart,
  LanguageModelV3ToolCall,
  LanguageModelV3Usage,
  SharedV3ProviderMetadata,
} from '@ai-sdk/provider';
import { type ReplyPart, type ToolCall, Usage } from '@coppice/protocol';
import { MAX_ENTRY_NUMBER } from '@coppice/thread';
import type { ReplyIo } from '../model-contract';
import { encodeProviderState } from '../provider-state';

type Kind = 'text' | 'reasoning';
type Prose = { kind: Kind; text: string; heldBack: string; metadata: SharedV3ProviderMetadata };
type Call = { kind: 'call'; call: ToolCall; metadata: SharedV3ProviderMetadata };

/** Gathers a provider's stream into the parts of a reply, and passes its text on as it comes. */
export class ReplyBuilder {
  /** Unset until the provider has said why the reply ended. */
  finishReason: LanguageModelV3FinishReason | undefined;
  usage = Usage.create();

  readonly #io: Pick<ReplyIo, 'onText' | 'onReasoning'>;
  readonly #blocks: (Prose | Call)[] = [];
  readonly #open = new Map<string, Prose>();
  readonly #callIds = new Set<string>();
  #latestText: Prose | undefined;

  constructor(io: Pick<ReplyIo, 'onText' | 'onReasoning'>) {
    this.#io = io;
  }

  get hasCalls(): boolean {
    return this.#callIds.size > 0;
  }

  add(part: LanguageModelV3StreamPart): void {
    switch (part.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const kind = part.type.startsWith('text') ? 'text' : 'reasoning';
        const key = `${kind} ${part.id}`;
        const block = this.#open.get(key) ?? this.#start(kind, key);
        for (const [provider, values] of Object.entries(part.providerMetadata ?? {})) {
          block.metadata[provider] = { ...block.metadata[provider], ...values };
        }
        if ('delta' in part) this.#append(block, part.delta);
        if (part.type.endsWith('-end')) this.#open.delete(key);
        return;
      }
      case 'tool-call':
        return this.#addCall(part);
      case 'finish':
        this.finishReason = part.finishReason;
        this.usage = readUsage(part.usage);
        return;
      case 'error':
        throw part.error;
      case 'file':
      case 'raw':
      case 'response-metadata':
      case 'source':
      case 'stream-start':
      case 'tool-approval-request':
      case 'tool-input-delta':
      case 'tool-input-end':
      case 'tool-input-start':
      case 'tool-result':
        return;
    }
  }

  /** A cut reply has no calls: a provider package closes a half-written one as if it were whole. */
  parts({ isCut }: { isCut: boolean }): ReplyPart[] {
    const unfinished = new Set(isCut ? [...this.#open.values(), this.#blocks.at(-1)] : []);
    return this.#blocks.flatMap((block): ReplyPart[] => {
      const rest = { providerState: encodeProviderState(block.metadata), incomplete: unfinished.has(block) };
      if (block.kind === 'call')
        return isCut ? [] : [{ part: { $case: 'toolCall', toolCall: block.call }, ...rest }];
      if (block.text === '' && (block.kind === 'text' || rest.providerState.length === 0)) return [];
      const { text } = block;
      return [
        {
          part: block.kind === 'text' ? { $case: 'text', text } : { $case: 'reasoning', reasoning: text },
          ...rest,
        },
      ];
    });
  }

  #start(kind: Kind, key: string): Prose {
    const block: Prose = { kind, text: '', heldBack: '', metadata: {} };
    this.#blocks.push(block);
    this.#open.set(key, block);
    if (kind === 'text') this.#latestText = block;
    return block;
  }

  #append(block: Prose, delta: string): void {
    // The first half of a surrogate pair waits for its second: each piece is encoded as UTF-8 on its own.
    const pending = block.heldBack + delta;
    block.heldBack = /[\uD800-\uDBFF]/.test(pending.slice(-1)) ? pending.slice(-1) : '';
    const piece = pending.slice(0, pending.length - block.heldBack.length).toWellFormed();
    if (piece === '') return;
    if (block.kind === 'reasoning') {
      block.text += piece;
      this.#io.onReasoning(piece);
    } else {
      // Stored text keeps the order in which it was shown, even if a provider interleaves its blocks.
      (this.#latestText ?? block).text += piece;
      this.#io.onText(piece);
    }
  }

  #addCall({ toolCallId, toolName, input, providerMetadata = {} }: LanguageModelV3ToolCall): void {
    // Some local servers give every call the same id, or none.
    const isUsable = /^[!-~]{1,200}$/.test(toolCallId) && !this.#callIds.has(toolCallId);
    const id = isUsable ? toolCallId : randomUUID();
    this.#callIds.add(id);
    const call = { id, name: toolName.toWellFormed(), arguments: input.toWellFormed() };
    this.#blocks.push({ kind: 'call', call, metadata: providerMetadata });
  }
}

function readUsage({ inputTokens, outputTokens }: LanguageModelV3Usage): Usage {
  // A count that is a fraction or absurdly large couldn't be stored, and would take the reply with it.
  const count = (tokens = 0): number =>
    Number.isInteger(tokens) && tokens > 0 && tokens <= MAX_ENTRY_NUMBER ? tokens : 0;
  return Usage.create({
    inputTokens: count(inputTokens.noCache ?? inputTokens.total),
    outputTokens: count(outputTokens.total),
    cacheReadTokens: count(inputTokens.cacheRead),
    cacheWriteTokens: count(inputTokens.cacheWrite),
  });
}
