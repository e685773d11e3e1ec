export { startNats } from './private/nats';
export { type PostgresOptions, startPostgres } from './private/postgres';
export type { PrivateServer, ServerOptions } from './private/private-server';
export { startRedis } from './private/redis';
export type { ServerName } from './programs/catalog';
export { ensureServers } from './programs/ensure-program';
