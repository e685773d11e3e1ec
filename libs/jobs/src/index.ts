export * from './bullmq/connect-bullmq';
export * from './jobs';
export * from './kinds';
export * from './local/local-jobs';
