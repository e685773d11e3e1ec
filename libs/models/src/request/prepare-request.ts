import type { Environment } from '@coppice/profile';
import { isMcpName } from '@coppice/protocol';
import { buildMessages, contextTokensBound, estimateTokens, wellFormed } from '@coppice/thread';
import type { Message, SimpleStreamOptions, Tool, TranscriptContext } from '@earendil-works/pi-ai';
import { getOpenCodeSessionHeaders } from '@earendil-works/pi-ai/utils/identity';
import { normalizeContext } from '@earendil-works/pi-ai/utils/transcript';
import { type ApiCall, NO_KEY } from '../apis/api';
import type { AttachmentParts } from '../attachments/attachment-parts';
import type { ReplyRequest, ToolDefinition } from '../model-contract';
import type { ListedModel } from '../providers/catalogue';
import type { WireApi } from '../providers/endpoint';
import { type DescribedModel, FREE } from '../providers/model-facts';
import { chatGptToken } from '../sign-in/chatgpt';
import { USER_AGENT } from '../identity';
import { buildContext } from './build-context';
import { chooseEffort, effortLevels } from './effort';
import type { LearnedLimits } from './learned-limits';
import { plainSchema, portableSchema } from './tool-schema';

/** For a model of unknown limits, where the API wants one all the same. */
const USUAL_MAX_OUTPUT_TOKENS = 32_000;
const LARGEST_THINKING_BUDGET = 16_384;
/** Compaction keeps this much of the window free. */
const SMALLEST_OUTPUT_SHARE = 0.15;
/** These take messages in any order, from their makers' own services. */
const APIS_WITHOUT_TURNS: readonly WireApi[] = [
  'anthropic-messages',
  'openai-responses',
  'azure-openai-responses',
  'google-generative-ai',
  'google-vertex',
];

/** Every request of a session has the same definitions. */
const portableTools = new WeakMap<ToolDefinition, Tool>();

export interface RequestSources {
  readonly described: DescribedModel;
  readonly env: Environment;
  readonly attachments: AttachmentParts;
  readonly limits: LearnedLimits;
}

/** All that pi-ai needs, before the API's adapter adjusts it. */
export interface PreparedRequest {
  readonly call: ApiCall;
  readonly context: TranscriptContext;
  readonly options: SimpleStreamOptions;
  readonly tools: readonly ToolDefinition[];
  readonly warnings: readonly string[];
}

export async function prepareRequest(
  request: ReplyRequest,
  sources: RequestSources,
): Promise<PreparedRequest> {
  const { described, env, attachments, limits } = sources;
  const { id, endpoint, facts } = described;
  const { api, credential } = endpoint;
  const { withoutReasoning } = request;
  const listed = facts.listed?.api === api ? facts.listed : undefined;
  const model = describeToLibrary(described);
  const { effort, warnings } = chooseEffort(request.effort, model, id);

  const tools = request.tools.filter((tool) => {
    const refusal = limits.refusalOf(tool);
    if (refusal)
      warnings.push(
        `${id} refused the definition of the tool ${tool.name}, so it works without it (${refusal}).`,
      );
    return !refusal;
  });
  const needsReasoningContent =
    limits.needsReasoningContent || expectsReasoningContent(described, withoutReasoning);
  const needsNamedCallIds = api === 'openai-completions' && /kimi/i.test(id);
  const valid = buildMessages(request.context, {
    model: id,
    contextWindow: facts.contextWindow,
    withoutReasoning,
    needsNamedCallIds,
  });
  const messages = await buildContext(valid, attachments, {
    api,
    model,
    mustAlternate: !listed || !APIS_WITHOUT_TURNS.includes(api),
    takesPlainReasoning: needsReasoningContent || !endpoint.isHosted,
  });
  const unanswered = valid.slice(valid.findLastIndex(({ role }) => role === 'assistant') + 1);
  const attached = unanswered.flatMap((message) => (message.role === 'user' ? message.attachments : []));
  warnings.push(...attachments.warningsAbout(attached));
  const systemPrompt = request.instructions.trim() === '' ? undefined : wellFormed(request.instructions);
  const context = normalizeContext({
    systemPrompt,
    messages,
    tools: tools.map(limits.needsPlainSchemas ? plainTool : portableTool),
  });

  const maxOutputTokens = outputLimit(described, request);
  const maxTokens = maxOutputTokens ?? USUAL_MAX_OUTPUT_TOKENS;
  const key =
    credential?.kind === 'chatgpt'
      ? await chatGptToken(credential.profileDir, env)
      : credential?.kind === 'key'
        ? credential.key
        : '';
  return {
    call: {
      endpoint,
      model: {
        ...model,
        // For a model that reasons, pi-ai takes no effort to mean the least. Told that it doesn't, it says nothing.
        reasoning: model.reasoning && effort !== undefined,
        // A budget for thinking comes on top of the limit, as far as this allows.
        maxTokens: Math.max(
          maxTokens,
          facts.listed?.maxTokens ?? (facts.maxOutputTokens ?? 0) + LARGEST_THINKING_BUDGET,
        ),
      },
      listed,
      key,
      env,
      effort,
      maxOutputTokens,
      withoutReasoning,
      needsReasoningContent,
      callSignatures: callSignaturesIn(messages),
      seen: { callSignatures: new Map() },
    },
    context,
    options: {
      apiKey: key || NO_KEY,
      headers: { ...serviceHeaders(described, key, request.sessionId), ...endpoint.headers },
      identity: { userAgent: { custom: USER_AGENT } },
      reasoning: effort === 'off' ? undefined : effort,
      maxTokens,
      sessionId: request.sessionId,
      cacheRetention: 'short',
      disableContinuation: true,
      maxRetries: 0,
    },
    tools,
    warnings,
  };
}

function describeToLibrary(described: DescribedModel): ListedModel {
  const { name, endpoint, facts } = described;
  const { listed } = facts;
  return {
    id: name,
    name: listed?.name ?? name,
    api: endpoint.api,
    // pi-ai knows a provider's quirks by this name.
    provider: endpoint.seller ?? 'own',
    baseUrl: endpoint.baseUrl,
    headers: listed?.headers,
    reasoning: listed?.reasoning ?? true,
    thinkingLevelMap: effortLevels(described),
    compat: listed?.api === endpoint.api ? listed.compat : undefined,
    // What the model can't take is already left out, with a note.
    input: ['text', 'image'],
    cost: facts.prices ?? FREE,
    // With no window, pi-ai leaves the output limit as it is given.
    contextWindow: 0,
    maxTokens: 0,
  };
}

/** DeepSeek and Kimi refuse an earlier reply that has calls and no reasoning, such as another model's. */
function expectsReasoningContent(
  { name, endpoint, facts: { listed } }: DescribedModel,
  withoutReasoning: boolean,
): boolean {
  if (endpoint.api !== 'openai-completions') return false;
  if (listed)
    return (
      listed.compat !== undefined &&
      Reflect.get(listed.compat, 'requiresReasoningContentOnAssistantMessages') === true
    );
  // The name is a guess, which is given up if the server refuses the reasoning.
  return /deepseek|kimi/i.test(`${endpoint.seller} ${name}`) && !withoutReasoning;
}

/**
 * The model's own limit, as far as the window has room: many servers refuse a request whose input and limit together
 * exceed it. The input's size is only an estimate, so half of the room is left for its error.
 */
function outputLimit({ endpoint, facts }: DescribedModel, request: ReplyRequest): number | undefined {
  const { listed, contextWindow } = facts;
  let own: number | undefined;
  if (listed) {
    // A hosted model's window is what it is, however little of it the config uses.
    const window = endpoint.isHosted ? Math.max(listed.contextWindow, contextWindow) : contextWindow;
    const room = window - contextTokensBound(request.context, estimateTokens(request.instructions));
    own = Math.min(listed.maxTokens, Math.floor(Math.max(room / 2, window * SMALLEST_OUTPUT_SHARE)));
  } else if (endpoint.api === 'anthropic-messages') {
    own = Math.min(USUAL_MAX_OUTPUT_TOKENS, Math.floor(contextWindow / 4));
  }
  const limits = [facts.maxOutputTokens ?? own, request.maxOutputTokens].filter(
    (limit) => limit !== undefined,
  );
  return limits.length > 0 ? Math.min(...limits) : undefined;
}

function serviceHeaders(
  { endpoint }: DescribedModel,
  key: string,
  sessionId: string,
): Record<string, string | null> {
  const { seller = '', baseUrl, isHosted } = endpoint;
  // The key is Cloudflare's, and the gateway would pass the usual headers on to the model's maker.
  if (seller === 'cloudflare-ai-gateway' && isHosted && endpoint.provider === seller)
    return { 'cf-aig-authorization': `Bearer ${key}`, Authorization: null, 'x-api-key': null };
  if (seller === 'openrouter') return { 'X-OpenRouter-Title': 'Coppice' };
  return { ...getOpenCodeSessionHeaders({ provider: seller, baseUrl }, sessionId) };
}

function portableTool(tool: ToolDefinition): Tool {
  const { name, description, parameters } = tool;
  const portable = portableTools.get(tool) ?? { name, description, parameters: portableSchema(parameters) };
  portableTools.set(tool, portable);
  return portable;
}

function plainTool(tool: ToolDefinition): Tool {
  const portable = portableTool(tool);
  return isMcpName(tool.name)
    ? { ...portable, parameters: plainSchema(portableSchema(tool.parameters)) }
    : portable;
}

function callSignaturesIn(messages: readonly Message[]): Map<string, string> {
  const blocks = messages.flatMap((message) => (message.role === 'assistant' ? message.content : []));
  return new Map(
    blocks.flatMap((block) =>
      block.type === 'toolCall' && block.thoughtSignature
        ? [[block.id, block.thoughtSignature] as const]
        : [],
    ),
  );
}
