// What a hook's exit code and output say, by Claude Code's protocol.
import { describeError, HookDecision, HookEvent, type HookVerdict } from '@coppice/protocol';
import { z } from 'zod';
import { describeEnding, type Ending } from '../process/command';

const BLOCKING_CODE = 2;
/** For these, plain output is context for the model. */
const TAKE_PLAIN_OUTPUT: readonly HookEvent[] = [HookEvent.SESSION_START, HookEvent.USER_PROMPT_SUBMIT];
const CANNOT_BLOCK: readonly HookEvent[] = [HookEvent.SESSION_START, HookEvent.NOTIFICATION];

const word = <const Word extends string>(words: readonly Word[]): z.ZodType<Word | null | undefined> =>
  z.preprocess((value) => (typeof value === 'string' ? value.toLowerCase() : value), z.enum(words).nullish());

const outputSchema = z.object({
  continue: z.boolean().nullish(),
  stopReason: z.string().nullish(),
  systemMessage: z.string().nullish(),
  decision: word(['block', 'approve', 'allow']),
  reason: z.string().nullish(),
  hookSpecificOutput: z
    .object({
      permissionDecision: word(['allow', 'deny', 'ask', 'defer']),
      permissionDecisionReason: z.string().nullish(),
      updatedInput: z.record(z.string(), z.unknown()).nullish(),
      additionalContext: z.string().nullish(),
    })
    .nullish(),
});

const DECISIONS = {
  allow: HookDecision.ALLOW,
  approve: HookDecision.ALLOW,
  // A suspended run is what Coppice has in place of a deferred call.
  ask: HookDecision.ASK,
  defer: HookDecision.ASK,
  deny: HookDecision.BLOCK,
  block: HookDecision.BLOCK,
};

export interface HookOutput {
  readonly ending: Ending;
  readonly stdout: string;
  readonly stderr: string;
}

export interface ParsedVerdict extends Partial<
  Pick<HookVerdict, 'reason' | 'context' | 'message' | 'arguments'>
> {
  readonly decision: HookDecision;
  readonly updatedInput?: Record<string, unknown> | undefined;
}

export function readVerdict(event: HookEvent, { ending, stdout, stderr }: HookOutput): ParsedVerdict {
  const code = ending.kind === 'exited' ? ending.code : undefined;
  // A test runner that is followed by `|| exit 2` has its report on stdout.
  const complaint = stderr.trim() || stdout.trim();
  if (code === BLOCKING_CODE && !CANNOT_BLOCK.includes(event))
    return { decision: HookDecision.BLOCK, reason: complaint };
  if (code !== 0)
    return { decision: HookDecision.FAILED, reason: `${describeEnding(ending)} ${complaint}`.trim() };

  const plain = {
    decision: HookDecision.PASS,
    context: TAKE_PLAIN_OUTPUT.includes(event) ? stdout.trim() : '',
  };
  if (!stdout.trimStart().startsWith('{')) return plain;
  let json: unknown;
  try {
    json = JSON.parse(stdout.trim());
  } catch (error) {
    // Only a guard's verdict can be lost this way. Other hooks often print a log.
    return event === HookEvent.PRE_TOOL_USE
      ? { decision: HookDecision.FAILED, reason: `Its output isn't valid JSON: ${describeError(error)}` }
      : plain;
  }
  const parsed = outputSchema.safeParse(json);
  if (parsed.success) return fromJson(event, parsed.data);
  const faults = parsed.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`);
  return { decision: HookDecision.FAILED, reason: `Its output isn't valid. ${faults.join('. ')}` };
}

function fromJson(event: HookEvent, output: z.output<typeof outputSchema>): ParsedVerdict {
  const specific = output.hookSpecificOutput;
  const texts = { context: specific?.additionalContext ?? '', message: output.systemMessage ?? '' };
  if (output.continue === false && event !== HookEvent.NOTIFICATION)
    return { ...texts, decision: HookDecision.HALT, reason: output.stopReason ?? '' };
  if (event !== HookEvent.PRE_TOOL_USE) {
    const blocks = output.decision === 'block' && !CANNOT_BLOCK.includes(event);
    return {
      ...texts,
      decision: blocks ? HookDecision.BLOCK : HookDecision.PASS,
      reason: output.reason ?? '',
    };
  }
  const named = output.decision === 'block' ? 'block' : (specific?.permissionDecision ?? output.decision);
  return {
    ...texts,
    decision: named ? DECISIONS[named] : HookDecision.PASS,
    reason: specific?.permissionDecisionReason ?? output.reason ?? '',
    updatedInput: specific?.updatedInput ?? undefined,
  };
}
