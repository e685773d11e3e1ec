export * from './check-model';
export * from './codex/codex-service';
export * from './list-models';
export * from './model-contract';
export { keyVariables, missingCloudCredentials } from './providers/credentials';
export { defaultModel, type ResolveOptions, resolveModels } from './resolve-models';
