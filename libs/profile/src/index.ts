export * from './home';
export { placedRules, rulesThatHoldIn, saveApprovalRules } from './approval-rules';
export * from './cloud-credentials';
export { codexAuthPath } from './codex/auth-file';
export * from './codex/logins';
export { CODEX_PROVIDER, CODEX_TOKEN_VARIABLE, type CodexLogin } from './codex/token';
export * from './config/access';
export * from './config/built-in-providers';
export {
  type ConfigKey,
  configPath,
  getConfigValue,
  namesOfKey,
  readConfig,
  setConfigValue,
  showConfig,
  spellConfig,
  type SpelledConfig,
  unsetConfigValue,
} from './config/config-file';
export * from './config/model-names';
export { type Config, isBaseUrl, type ModelConfig } from './config/schema';
export { statIfAny } from './files/if-missing';
export { leftOutWarning, type Prose, readProse, readWhole } from './files/read-file';
export * from './hooks/project-files';
export { profileHooks } from './hooks/schema';
export * from './host-policy';
export * from './host-settings';
export { API_KEY_PATTERN, keysPath, removeKey, runtimeKeyVariable, saveKey } from './keys';
export * from './known-secrets';
export * from './load-profile';
export * from './logins';
export * from './expand-command';
export * from './mcp/project-servers';
export { MAX_MCP_STARTUP_SECONDS, type McpServerConfig } from './mcp/server-schema';
export * from './memory';
export * from './project-folders';
export * from './provider-keys';
export * from './roles/roles';
export { createProfile, listProfiles, requireProfile } from './profiles';
export * from './trust';
