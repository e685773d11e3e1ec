export * from './jobs';
export * from './kinds';
