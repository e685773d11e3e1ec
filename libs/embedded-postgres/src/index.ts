export { acquireLock, type Lock } from './lock';
export { type EmbeddedPostgres, openEmbeddedPostgres, type SqlOptions } from './open';
export { refuseOuterSqlInTransaction } from './refuse-outer-sql';
