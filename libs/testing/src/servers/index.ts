export { refuseOuterSqlInTransaction } from '@coppice/embedded-postgres';
export { startTestNats, startTestRedis } from './test-servers';
export { sharedPostgresUrl } from './shared-postgres';
export { makeTempDir } from './temp-dir';
export { borrowTestDatabase, createTestDatabase } from './test-database';
