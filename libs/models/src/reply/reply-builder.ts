import type { ReplyPart } from '@coppice/protocol';
import type { AssistantMessage, AssistantMessageEvent, ToolCall } from '@earendil-works/pi-ai';
import type { WireApi } from '../providers/endpoint';
import type { ReplyIo } from '../model-contract';
import { encodeProviderState, type ProviderState } from '../request/provider-state';
import { newCallId } from './new-call-id';
import { PrefilledThink } from './prefilled-think';
import { type Piece, ThinkTags } from './think-tags';

interface Block {
  readonly kind: Piece['kind'] | 'call';
  /** Its place in pi-ai's message. Reasoning that came in tags has none. */
  readonly index: number | undefined;
  /** Of a call, its arguments as they were written. */
  text: string;
  heldBack: string;
  isOpen: boolean;
}

/** Gathers pi-ai's events into the parts of a reply, and passes its text on as it comes. */
export class ReplyBuilder {
  /** pi-ai's message, as far as it has come. */
  message: AssistantMessage | undefined;

  readonly #io: Pick<ReplyIo, 'onText' | 'onReasoning'>;
  readonly #api: WireApi;
  readonly #blocks: Block[] = [];
  readonly #byIndex = new Map<number, Block>();
  readonly #thinkTags: ThinkTags | undefined;
  /** Unset once the reply has shown reasoning in another way. */
  #prefilled: PrefilledThink | undefined;
  #taggedReasoning: Block | undefined;
  #latestText: Block | undefined;

  /** `model` tells one server's model from all others. */
  constructor(io: Pick<ReplyIo, 'onText' | 'onReasoning'>, api: WireApi, model: string) {
    this.#io = io;
    this.#api = api;
    this.#thinkTags = api === 'openai-completions' ? new ThinkTags() : undefined;
    this.#prefilled = this.#thinkTags && new PrefilledThink(model);
  }

  get hasCalls(): boolean {
    return this.#blocks.some(({ kind }) => kind === 'call');
  }

  /** All that the model has written so far, with its reasoning and its calls' arguments. */
  get written(): string {
    return this.#blocks.map(({ text }) => text).join('');
  }

  add(event: AssistantMessageEvent): void {
    this.message =
      event.type === 'done' ? event.message : event.type === 'error' ? event.error : event.partial;
    switch (event.type) {
      case 'text_start':
        if (this.#latestText) this.#prefilled = undefined;
        this.#latestText = this.#start('text', event.contentIndex);
        return;
      case 'thinking_start':
        return void this.#start('reasoning', event.contentIndex);
      case 'toolcall_start':
        return void this.#start('call', event.contentIndex);
      case 'text_delta':
        return this.#addText(this.#thinkTags?.add(event.delta) ?? [{ kind: 'text', text: event.delta }]);
      case 'thinking_delta':
      case 'toolcall_delta':
        return this.#append(this.#byIndex.get(event.contentIndex), event.delta);
      case 'text_end':
      case 'thinking_end':
      case 'toolcall_end':
        return this.#end(event);
      case 'done':
      case 'error':
        return this.#addText(this.#thinkTags?.flush() ?? []);
      case 'start':
        return;
    }
  }

  /** A cut reply has no calls: pi-ai closes a half-written one as if it were whole. */
  parts(isCut: boolean, callSignatures: ReadonlyMap<string, string> = new Map()): ReplyPart[] {
    const callIds = new Set<string>();
    this.#splitPrefilledReasoning(isCut);
    return this.#blocks.flatMap((block): ReplyPart[] => {
      const source = block.index === undefined ? undefined : this.message?.content[block.index];
      const incomplete = isCut && (block.isOpen || block === this.#blocks.at(-1));
      const part = (content: ReplyPart['part'], state?: Omit<ProviderState, 'api'>): ReplyPart[] => [
        {
          part: content,
          incomplete,
          providerState: encodeProviderState(state && { api: this.#api, ...state }),
        },
      ];
      if (source?.type === 'toolCall') {
        if (isCut) return [];
        const [sentId = '', itemId] = this.#api.endsWith('-responses') ? source.id.split('|') : [source.id];
        const id = /^[!-~]{1,200}$/.test(sentId) && !callIds.has(sentId) ? sentId : newCallId();
        callIds.add(id);
        const toolCall = { id, name: source.name.toWellFormed(), arguments: argumentsOf(source, block.text) };
        const signature = source.thoughtSignature ?? callSignatures.get(source.id);
        return part({ $case: 'toolCall', toolCall }, signature || itemId ? { signature, itemId } : undefined);
      }
      if (source?.type === 'text') {
        const signature = source.textSignature;
        return block.text === ''
          ? []
          : part({ $case: 'text', text: block.text }, signature ? { signature } : undefined);
      }
      // A signature covers the provider's own text, which may differ from the pieces that were shown.
      const { thinking = block.text, thinkingSignature: signature, redacted } = source ?? {};
      const reasoning = redacted ? '' : thinking.toWellFormed();
      return reasoning || signature ? part({ $case: 'reasoning', reasoning }, { signature, redacted }) : [];
    });
  }

  #splitPrefilledReasoning(isCut: boolean): void {
    const split = this.#prefilled?.conclude({ isCut, hasCalls: this.hasCalls });
    this.#prefilled = undefined;
    if (!split || !this.#latestText) return;
    this.#latestText.text = split.answer;
    this.#startTaggedReasoning().text = split.reasoning;
  }

  #startTaggedReasoning(): Block {
    const block: Block = { kind: 'reasoning', index: undefined, text: '', heldBack: '', isOpen: false };
    this.#blocks.unshift(block);
    return block;
  }

  #start(kind: Block['kind'], index: number): Block {
    const block = { kind, index, text: '', heldBack: '', isOpen: true };
    this.#blocks.push(block);
    this.#byIndex.set(index, block);
    return block;
  }

  #end(event: Extract<AssistantMessageEvent, { type: `${string}_end` }>): void {
    const block = this.#byIndex.get(event.contentIndex);
    if (!block) return;
    block.isOpen = false;
    // Some servers of the Responses API send a text only whole.
    if (event.type === 'text_end' && !this.#thinkTags && block.text === '' && block === this.#latestText)
      this.#append(block, event.content);
  }

  /** Stored text keeps the order in which it was shown, even if a provider interleaves its blocks. */
  #addText(pieces: readonly Piece[]): void {
    for (const { kind, text } of pieces) {
      if (kind === 'reasoning') this.#taggedReasoning ??= this.#startTaggedReasoning();
      this.#append(kind === 'text' ? this.#latestText : this.#taggedReasoning, text);
    }
  }

  #append(block: Block | undefined, delta: string): void {
    if (!block) return;
    // The first half of a surrogate pair waits for its second: each piece is encoded as UTF-8 on its own.
    const pending = block.heldBack + delta;
    block.heldBack = /[\uD800-\uDBFF]/.test(pending.slice(-1)) ? pending.slice(-1) : '';
    const piece = pending.slice(0, pending.length - block.heldBack.length).toWellFormed();
    if (piece === '') return;
    block.text += piece;
    if (block.kind === 'call') return;
    if (block.kind === 'reasoning') this.#prefilled = undefined;
    for (const { kind, text } of this.#prefilled?.add(piece) ?? [{ kind: block.kind, text: piece }]) {
      if (text !== '') this.#io[kind === 'text' ? 'onText' : 'onReasoning'](text);
    }
  }
}

/** Arguments that aren't a JSON object are kept as they were written, so that the model is told what is wrong. */
function argumentsOf({ arguments: parsed, argumentsError }: ToolCall, written: string): string {
  return (argumentsError === undefined ? JSON.stringify(parsed) : written || argumentsError).toWellFormed();
}
