export * from './codex/codex-service';
export { keyVariables } from './endpoint';
export * from './model-contract';
export * from './resolve-models';
