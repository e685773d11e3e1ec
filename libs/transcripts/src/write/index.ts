export * from './entry-lines';
export * from './session-lines';
