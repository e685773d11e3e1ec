export * from './codex/codex-service';
export { keyVariables } from './endpoint';
export * from './list-models';
export * from './model-contract';
export { proxiedFetch } from './proxied-fetch';
export * from './resolve-models';
