// Measures the request that a session would send next. It reads only the store, so it never waits for a turn or a host.
import { accessFor, chooseModels, readWholeContext } from '@coppice/execution';
import {
  ContextPart,
  ContextPartKind,
  ContextUse,
  Equipment,
  type Session,
  splitEffort,
} from '@coppice/protocol';
import {
  compactionBudget,
  countedTokens,
  historyParts,
  instructionPart,
  latestReplyIn,
  largestEntries,
  measuredTokens,
} from '@coppice/thread';
import type { SharedRunner } from './runner';
import { modeInstructions, tokensOfTool, toolDefinitions } from './turn/request';

/** Under the time that the gateway waits. */
const READ_TIMEOUT_MS = 9000;

export async function measureContext(runner: SharedRunner, session: Session): Promise<ContextUse> {
  const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
  const [access, context, stored] = await Promise.all([
    accessFor(runner, session),
    readWholeContext(runner.sessions, session.id, signal),
    runner.store.readInstructions({ sessionId: session.id }, { signal }),
  ]);
  const { config } = access.profile;
  const selected = session.selection?.model ?? '';
  // Without its key a model can't be looked up, and yet its last reply has its window.
  const model = await chooseModels(selected, context, access).then(
    ({ models }) => models[0],
    () => undefined,
  );
  const contextWindow = model?.contextWindow ?? session.branch?.contextWindow ?? 0;
  const name = model?.id ?? splitEffort(selected).model;
  const target = { model: name, contextWindow: contextWindow || Infinity, withoutReasoning: false };

  const equipment = stored.equipment ?? Equipment.create({ codemode: config.tools.codemode });
  const { instructionParts } = equipment;
  const parts = merged([
    // An earlier release didn't record the sources.
    ...(instructionParts.length > 0 ? instructionParts : [instructionPart(stored.instructions, '')]),
    ...modeInstructions(session).map((text) => instructionPart(text)),
    ...toolParts(session, equipment),
    ...historyParts(context, target),
  ]);
  const estimate = parts.reduce((sum, { tokens }) => sum + tokens, 0);
  const budget = compactionBudget(model?.basePriceWindow ?? contextWindow, config.compaction);
  return ContextUse.create({
    model: name,
    contextWindow,
    windowAssumed: model?.isWindowAssumed,
    tokens: Math.max(estimate, measuredTokens(context, target)),
    // The latest reply may have broken off before the provider gave its count.
    countedTokens: latestReplyIn(context)?.usage?.estimatedReplies ? 0 : countedTokens(context, target),
    thresholdTokens: config.compaction.enabled ? budget.thresholdTokens : 0,
    parts,
    largest: largestEntries(context, target),
    awaitsSetup: stored.instructions === '',
  });
}

function toolParts(session: Session, equipment: Equipment): ContextPart[] {
  const servers = new Map(equipment.mcpTools.map(({ name, server }) => [name, server]));
  return toolDefinitions(session, equipment).map((tool) => {
    const source = servers.get(tool.name);
    const kind = source === undefined ? ContextPartKind.BUILT_IN_TOOLS : ContextPartKind.MCP_TOOLS;
    return ContextPart.create({ kind, source, tokens: tokensOfTool(tool), count: 1 });
  });
}

/** One for each kind and source, and none that is empty. */
function merged(parts: readonly ContextPart[]): ContextPart[] {
  const byKey = new Map<string, ContextPart>();
  for (const part of parts) {
    const key = `${part.kind} ${part.source}`;
    const { tokens = 0, count = 0 } = byKey.get(key) ?? {};
    byKey.set(key, { ...part, tokens: tokens + part.tokens, count: count + part.count });
  }
  return [...byKey.values()].filter(({ tokens }) => tokens > 0).sort((a, b) => a.kind - b.kind);
}
