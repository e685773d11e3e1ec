export * from './rpc/connection';
export * from './service';
export * from './session-environments';
