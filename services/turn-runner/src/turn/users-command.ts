import type { Access, Execution } from '@coppice/execution';
import { PlacedRule, required, type ToolResult } from '@coppice/protocol';
import { MAX_TIMEOUT_SECONDS } from '@coppice/tools';
import { callScope, type Runner } from '../runner';
import { followCall } from './follow-call';
import { maskerForHost, maskResult } from './masking';

const NO_NEW_DOMAIN =
  'This command is run for the user, and can ask nobody. `sandbox.allowedDomains` would allow it.';

/**
 * Runs a command that the user has set, as a call of `bash` that needs no approval. It may run what the agent wrote, so
 * the sandbox and the deny rules hold. It isn't recorded first, and runs again if its host or its runner is lost.
 */
export async function runUsersCommand(
  runner: Runner,
  execution: Execution,
  access: Access,
  { command, mayConnect }: { command: string; mayConnect: boolean },
): Promise<ToolResult> {
  const { workSignal: signal } = execution.interruptions;
  const scope = callScope(runner, access, execution.session);
  const request = {
    ...scope,
    allow: [...scope.allow, ...(mayConnect ? [PlacedRule.create({ rule: { domain: '*' } })] : [])],
    calls: [{ name: 'bash', arguments: JSON.stringify({ command, timeoutSeconds: MAX_TIMEOUT_SECONDS }) }],
    mayRepeat: true,
  };
  const masker = await maskerForHost(runner, access);
  for (;;) {
    const { kind } = required(
      (await runner.host.prepareCalls(request, { signal })).calls[0],
      'the prepared call',
    );
    if (kind?.$case === 'refused') return maskResult(kind.refused, masker);
    const end = await followCall(runner, execution, {
      ticket: kind?.$case === 'runnable' ? kind.runnable.ticket : '',
      masker,
      answerTo: (question) => ({
        question,
        answer: { kind: { $case: 'deny', deny: NO_NEW_DOMAIN } },
        answeredBy: '',
      }),
    });
    signal.throwIfAborted();
    if (end.$case === 'result') return maskResult(end.result, masker);
  }
}
