export * from './choose-models';
export * from './execution';
export { Executions } from './executions';
export * from './retries';
export { UNKNOWN_SESSION, withEntries } from './session-memory';
export * from './worker';
