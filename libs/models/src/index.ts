export * from './codex/codex-service';
export { keyVariables } from './endpoint';
export * from './list-models';
export * from './model-contract';
export * from './resolve-models';
