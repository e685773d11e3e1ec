import { accessFor } from '@coppice/execution';
import { keyVariables, type ModelAccess } from '@coppice/models';
import { appendMemory, approvalRulesFor, CODEX_TOKEN_VARIABLE } from '@coppice/profile';
import type { Session } from '@coppice/protocol';
import type { CallScope } from '@coppice/tools';
import type { Runner } from '../runner';
import { allowedTools } from './allowed-tools';
import { compactedHistory } from './compacted-history';

/** The services' settings and secrets, and the trace exporter's, whose headers often hold a key. */
const SERVICE_VARIABLE = /^(COPPICE_|OTEL_EXPORTER_)/;

export async function scopeOf(runner: Runner, session: Session): Promise<CallScope> {
  const access = await accessFor(runner, session);
  const { allow, deny } = approvalRulesFor(access.profile, session.cwd);
  return {
    sessionId: session.id,
    cwd: session.cwd,
    env: toolEnvironment(access),
    tools: allowedTools(runner.toolbox, session),
    policy: { mode: session.approvalMode, allow: [...allow, ...session.approvalRules], deny },
    history: compactedHistory(runner, session.id),
    memory: { append: (file, note) => appendMemory(runner.home, session.profile, file, note) },
  };
}

function toolEnvironment({ env, profile: { config } }: ModelAccess): CallScope['env'] {
  const keys = new Set(keyVariables(config));
  const isInherited = (name: string): boolean =>
    !SERVICE_VARIABLE.test(name) &&
    name !== CODEX_TOKEN_VARIABLE &&
    (!keys.has(name) || config.tools.passEnv.includes(name));
  return Object.fromEntries(Object.entries(env).filter(([name]) => isInherited(name)));
}
