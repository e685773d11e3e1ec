export * from './keyed-mutex';
export * from './logger';
export * from './retry';
export * from './rpc/connect-in-process';
export * from './rpc/connect-remote';
export * from './rpc/connection';
export * from './rpc/credentials';
export { AddressInUseError, listenFailure, type TlsIdentity } from './rpc/listen';
export { encodeAs, mapMethods, type Method, methodsOf } from './rpc/methods';
export { setProblemTrailer } from './rpc/problem-trailer';
export * from './rpc/relay';
export * from './rpc/routes';
export * from './rpc/serve-batches';
export * from './rpc/serve-rpc';
export * from './service';
export * from './session-environments';
export {
  currentTraceparent,
  SERVICE_ATTRIBUTE,
  traced,
  tracedModelCall,
  TRACEPARENT_HEADER,
  withTraceparent,
} from './tracing/spans';
export { startTracing } from './tracing/start-tracing';
export * from './unless-aborted';
export { within } from './within';
