import { isAbsolute } from 'node:path';
import type { Environment } from '@coppice/profile/home';
import { readSecret } from '@coppice/profile/secrets';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import type { PartName } from './parts';
import type { ServiceRow } from './services';
import { MAX_SOCKET_PATH_BYTES } from './home/socket-dir';

interface Setting {
  /** Completes "It must be …". */
  readonly expected: string;
  /** The value to use; undefined if the text is wrong. */
  readonly read: (text: string) => string | undefined;
  readonly optional?: true;
}

const where = (isRight: (text: string) => boolean) => (text: string) => (isRight(text) ? text : undefined);

function isHostAndPort(text: string): boolean {
  const port = /^(?:\[[0-9a-f:.]+\]|[\w.-]+):(\d{1,5})$/i.exec(text)?.[1];
  return port !== undefined && Number(port) <= 65535;
}

const secretFile = (secret: string): Setting => ({
  expected: `the path of a file that holds ${secret}`,
  read: readSecret,
});

const url = (example: string, ...schemes: string[]): Setting => ({
  expected: `a URL with no password in it, such as ${example}`,
  read: where((text) => {
    const parsed = URL.parse(text);
    return !!parsed?.hostname && !parsed.password && schemes.includes(parsed.protocol.slice(0, -1));
  }),
});

const socket: Setting = {
  expected: `an absolute path of at most ${MAX_SOCKET_PATH_BYTES} bytes, for a Unix socket`,
  read: where((text) => isAbsolute(text) && Buffer.byteLength(text) <= MAX_SOCKET_PATH_BYTES),
  optional: true,
};

const SETTINGS = {
  COPPICE_HOME: {
    expected: 'the absolute path of the home that the services share',
    read: where(isAbsolute),
  },
  COPPICE_LISTEN: { expected: 'host:port, such as 0.0.0.0:7700', read: where(isHostAndPort) },
  COPPICE_DASHBOARD_LISTEN: {
    expected: 'host:port, such as 0.0.0.0:7421',
    read: where((text) => isHostAndPort(text) && !/:0+$/.test(text)),
    optional: true,
  },
  COPPICE_SOCKET: socket,
  COPPICE_HEALTH_SOCKET: socket,
  COPPICE_TOKEN_FILE: secretFile("the owner's token"),
  COPPICE_HOST_TOKEN_FILE: secretFile("the workspace host's token"),
  COPPICE_GATEWAY: {
    expected: 'host:port, https://host:port or unix:PATH, or several with commas between',
    read: where((text) => /[^,\s]/.test(text)),
  },
  COPPICE_CA_FILE: {
    expected: 'the absolute path of a certificate',
    read: where(isAbsolute),
    optional: true,
  },
  COPPICE_STORE_ADDRESS: {
    expected: 'host:port, or several with commas between',
    read(text) {
      const addresses = text.split(',').map((address) => address.trim());
      return addresses.every(isHostAndPort) ? addresses.join(',') : undefined;
    },
  },
  COPPICE_STORE_TOKEN_FILE: secretFile("the store's token"),
  COPPICE_POSTGRES_URL: url('postgres://coppice@db:5432/coppice', 'postgres', 'postgresql'),
  COPPICE_POSTGRES_PASSWORD_FILE: secretFile('the password for Postgres'),
  COPPICE_NATS_URL: url('nats://nats:4222', 'nats', 'tls'),
  COPPICE_NATS_TOKEN_FILE: secretFile('the token for NATS'),
  COPPICE_REDIS_URL: url('redis://redis:6379', 'redis', 'rediss'),
  COPPICE_REDIS_PASSWORD_FILE: secretFile('the password for Redis'),
  COPPICE_LEASE_TTL_MS: {
    expected: 'a whole number of milliseconds from 100 to 3600000',
    read: where((text) => /^\d+$/.test(text) && Number(text) >= 100 && Number(text) <= 3_600_000),
    optional: true,
  },
} satisfies Record<string, Setting>;

export type SettingName = keyof typeof SETTINGS;

/** Checked values. For a `_FILE` setting, the value is the secret in that file. */
export type Settings = Partial<Record<SettingName, string>>;

const SETTINGS_OF_PART: Record<PartName, readonly SettingName[]> = {
  home: ['COPPICE_HOME'],
  bus: ['COPPICE_NATS_URL', 'COPPICE_NATS_TOKEN_FILE'],
  jobs: ['COPPICE_REDIS_URL', 'COPPICE_REDIS_PASSWORD_FILE'],
  database: ['COPPICE_POSTGRES_URL', 'COPPICE_POSTGRES_PASSWORD_FILE'],
  store: ['COPPICE_STORE_ADDRESS', 'COPPICE_STORE_TOKEN_FILE'],
  offerStore: ['COPPICE_LISTEN', 'COPPICE_STORE_TOKEN_FILE'],
  ownerToken: ['COPPICE_TOKEN_FILE'],
  hostToken: ['COPPICE_HOST_TOKEN_FILE'],
  hostLink: ['COPPICE_GATEWAY', 'COPPICE_CA_FILE', 'COPPICE_HOST_TOKEN_FILE'],
  hostEnv: [],
  isHostInProcess: [],
  openGateway: ['COPPICE_HOME', 'COPPICE_LISTEN', 'COPPICE_DASHBOARD_LISTEN', 'COPPICE_SOCKET'],
  environments: [],
  leaseTtlMs: ['COPPICE_LEASE_TTL_MS'],
};

export function settingsOf({ needs }: ServiceRow): SettingName[] {
  const ofParts = needs.flatMap((need) => SETTINGS_OF_PART[need]);
  return [...new Set<SettingName>([...ofParts, 'COPPICE_HEALTH_SOCKET'])];
}

/** Throws one error that lists every setting that is missing or wrong. */
export function readSettings(names: readonly SettingName[], env: Environment): Settings {
  const settings: Settings = {};
  const faults: string[] = [];
  for (const name of names) {
    const { expected, read, optional }: Setting = SETTINGS[name];
    const text = env[name]?.trim();
    if (!text) {
      // A gateway starts without it, so that it can say why no run has a host.
      const isOptional =
        optional || (name === 'COPPICE_HOST_TOKEN_FILE' && !names.includes('COPPICE_GATEWAY'));
      if (!isOptional) faults.push(`${name} isn't set. It must be ${expected}.`);
      continue;
    }
    try {
      settings[name] = read(text);
      // The wrong text isn't repeated, since it may hold a password.
      if (settings[name] === undefined) faults.push(`${name} is wrong. It must be ${expected}.`);
    } catch (error) {
      faults.push(`${name}: ${describeError(error)}`);
    }
  }
  if (faults.length > 0) throw new CoppiceError(ProblemCode.BAD_CONFIG, faults.join('\n'));
  return settings;
}

export function leaseTtlMsOf({ COPPICE_LEASE_TTL_MS: text }: Settings): number | undefined {
  return text === undefined ? undefined : Number(text);
}
