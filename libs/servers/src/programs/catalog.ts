export type ServerName = 'postgres' | 'nats' | 'redis';

/** Ways to install a package. `debian` covers Ubuntu too. */
export type System = 'debian' | 'fedora' | 'arch' | 'macos';

interface ServerFacts {
  readonly title: string;
  readonly executable: string;
  readonly oldestVersion: readonly [major: number, minor: number];
  readonly packages: Readonly<Record<System, string>> & { readonly conda?: string };
}

export const SERVERS: Readonly<Record<ServerName, ServerFacts>> = {
  postgres: {
    title: 'Postgres',
    executable: 'postgres',
    oldestVersion: [15, 0],
    packages: {
      debian: 'postgresql',
      fedora: 'postgresql-server',
      arch: 'postgresql',
      macos: 'postgresql@17',
      conda: 'postgresql',
    },
  },
  nats: {
    title: 'NATS',
    executable: 'nats-server',
    oldestVersion: [2, 9],
    packages: { debian: 'nats-server', fedora: 'nats-server', arch: 'nats-server', macos: 'nats-server' },
  },
  redis: {
    title: 'Redis',
    executable: 'redis-server',
    oldestVersion: [6, 2],
    // Fedora and Arch ship Redis's fork, Valkey, which also answers to redis-server.
    packages: {
      debian: 'redis-server',
      fedora: 'valkey-compat-redis',
      arch: 'valkey',
      macos: 'redis',
      conda: 'redis-server',
    },
  },
};

export const SERVER_NAMES = Object.keys(SERVERS) as ServerName[];
