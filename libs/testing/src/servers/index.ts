export { refuseOuterSqlInTransaction } from '@coppice/embedded-postgres';
export { startTestNats, startTestRedis } from './test-servers';
export { sharedPostgresUrl } from './shared-postgres';
export { makeTempDir } from './temp-dir';
export { borrowPglite, createMigratedDatabase, createTestDatabase } from './test-database';
