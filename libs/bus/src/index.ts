export * from './bus';
export * from './local/local-bus';
export * from './nats/connect-nats';
export * from './roll-call';
export * from './subjects';
