export type { CliOptions, CliResult, RunningCli } from './cli';
export { type Cluster, type ClusterOptions, startCluster } from './cluster';
export { untilEnded } from './readiness';
export { withStackDatabase } from './stack-database';
