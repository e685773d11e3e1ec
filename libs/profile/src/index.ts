export * from './home';
export {
  approvalRulesFor,
  approvalsPath,
  type SavedApprovalRules,
  saveApprovalRules,
} from './approval-rules';
export * from './config/built-in-providers';
export {
  configPath,
  getConfigValue,
  readConfig,
  setConfigValue,
  showConfig,
  unsetConfigValue,
} from './config/config-file';
export * from './config/model-names';
export { type Config, isBaseUrl, type ModelConfig, type ProviderConfig } from './config/schema';
export { API_KEY_PATTERN, keysPath, listKeys, removeKey, saveKey } from './keys';
export * from './load-profile';
export { createProfile, listProfiles, requireProfile } from './profiles';
