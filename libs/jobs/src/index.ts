export { nextTickMs } from './cron';
export * from './jobs';
export * from './kinds';
export * from './local/local-jobs';
