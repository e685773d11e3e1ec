export * from './blob-references';
export * from './input-outcome';
export * from './queue-selection';
export * from './request';
export * from './selection';
export * from './session-events';
export * from './title';
