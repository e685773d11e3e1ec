export * from './start-gc';
