import { keyVariables, type ModelAccess } from '@coppice/models';
import { CODEX_TOKEN_VARIABLE, type Environment } from '@coppice/profile';

/** The services' settings and secrets, and the trace exporter's, whose headers often hold a key. */
const SERVICE_VARIABLE = /^(COPPICE_|OTEL_EXPORTER_)/;

/** Whether no tool may have this variable, even by naming it. */
export function isWithheld(name: string): boolean {
  return SERVICE_VARIABLE.test(name) || name === CODEX_TOKEN_VARIABLE;
}

/** What commands and MCP servers inherit. */
export function toolEnvironment({ env, profile: { config } }: ModelAccess): Environment {
  const keys = new Set(keyVariables(config));
  const isInherited = (name: string): boolean =>
    !isWithheld(name) && (!keys.has(name) || config.tools.passEnv.includes(name));
  return Object.fromEntries(Object.entries(env).filter(([name]) => isInherited(name)));
}
