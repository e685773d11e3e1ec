import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { BUILT_IN_PROVIDERS } from '@coppice/profile';
import { findTool } from '@coppice/testing';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { SERVICE_NAMES } from './services';
import { readSettings } from './settings';
import { planServices } from './stack/service-plan';

const file = fileURLToPath(new URL('../../docker-compose.yml', import.meta.url));
const { services } = parse(readFileSync(file, 'utf8'), { merge: true });
const native = await planServices({
  home: { configDir: '/home', dataDir: '/home', stateDir: '/home' },
  scale: new Map(),
  env: {},
  socket: '/home/run/gateway.sock',
  gatewayHost: '127.0.0.1',
  serverUrls: { postgres: 'postgres://p', nats: 'nats://n', redis: 'redis://r' },
  portOf: async () => 1,
});

/** The native stack passes the first on with its whole environment. The second is for the image's script. */
const NOT_SETTINGS = ['COPPICE_LOG_LEVEL', 'COPPICE_OWNED_DIR'];

const mountsOf = (service) => (service.volumes ?? []).filter((mount) => typeof mount === 'string');
const namesWhere = (isSo) => Object.keys(services).filter((name) => isSo(services[name]));
const startsAfter = (name) =>
  Object.keys(services[name].depends_on ?? {}).flatMap((earlier) => [earlier, ...startsAfter(earlier)]);

test('compose runs the services of the table, and no others', () => {
  expect(namesWhere(({ command }) => command?.[0] === 'serve').sort()).toEqual([...SERVICE_NAMES].sort());
});

describe.each(native)('$name', ({ name, args, settings }) => {
  const { command, environment, healthcheck } = services[name];
  const isForCommands = (key) => name === 'gateway' && key === 'COPPICE_GATEWAY';
  const names = Object.keys(environment).filter(
    (key) => key.startsWith('COPPICE_') && !NOT_SETTINGS.includes(key) && !isForCommands(key),
  );
  const secretFiles = names.filter((key) => /_(TOKEN|PASSWORD)_FILE$/.test(key));

  test('has the same command and settings as in the native stack', () => {
    expect(command).toEqual(args);
    expect(healthcheck.test).toEqual(['CMD', 'coppice', ...args, '--check']);
    expect(names.sort()).toEqual(Object.keys(settings).sort());
  });

  test('has valid settings', () => {
    const plain = names.filter((key) => !secretFiles.includes(key));
    expect(() => readSettings(plain, environment)).not.toThrow();
  });

  test('mounts just the home, the socket and the secrets that its settings name', () => {
    const dirs = secretFiles.map((key) => dirname(environment[key]));
    const expected = dirs.map((dir) => `${basename(dir)}-secret:${dir}:ro`);
    if (environment.COPPICE_HOME) expected.push('home:/var/lib/coppice');
    if (environment.COPPICE_GATEWAY)
      expected.push(`gateway-socket:/run/gateway${environment.COPPICE_SOCKET ? '' : ':ro'}`);
    if (name === 'workspace-host') expected.push('host-files:/var/cache/coppice');
    expect(mountsOf(services[name]).sort()).toEqual(expected.sort());
  });
});

test('the runner gets neither the token of the owner nor a way into Postgres or Redis', () => {
  const secrets = mountsOf(services['turn-runner']).filter((mount) => mount.includes('-secret:'));
  expect(secrets.map((mount) => mount.split('-')[0])).toEqual(['nats', 'store']);
});

test('only the host has the workspace, and it has no key and no secret of another service', () => {
  const hasWorkspace = ({ volumes = [] }) =>
    volumes.some((mount) => mount.type === 'bind' && !mount.read_only);
  expect(namesWhere(hasWorkspace)).toEqual(['workspace-host']);
  const { volumes } = services['workspace-host'];
  expect(
    volumes.flatMap((mount) =>
      typeof mount === 'string' ? mount.split(':')[0] : (mount.volume?.subpath ?? []),
    ),
  ).toEqual([
    'gateway-socket',
    'host-secret',
    'host-files',
    'profiles/default/skills',
    'profiles/default/prompts',
    'profiles/default/memory',
  ]);
});

test("the host can reach the profile's folders, though root owns the tmpfs above them", () => {
  expect(services['workspace-host'].tmpfs).toEqual(['/var/lib/coppice:mode=0755']);
});

test('whatever mounts a volume starts after init, which prepares every secret', () => {
  const others = namesWhere((service) => service !== services.init && mountsOf(service).length > 0);
  expect(others.filter((name) => !startsAfter(name).includes('init'))).toEqual([]);
  const secrets = others.flatMap((name) => mountsOf(services[name]).filter((mount) => mount.endsWith(':ro')));
  expect(mountsOf(services.init)).toEqual(expect.arrayContaining(secrets.map((mount) => mount.slice(0, -3))));
});

test("the providers' variables go only to the services that call a model", () => {
  const variables = [...BUILT_IN_PROVIDERS.values()].flatMap((provider) => provider.keyVariables ?? []);
  expect(variables).toContain('ANTHROPIC_API_KEY');
  for (const variable of variables) {
    expect(namesWhere(({ environment }) => variable in (environment ?? {}))).toEqual([
      'turn-runner',
      'compactor',
      'predictor',
    ]);
  }
});

test('only the gateway is published, on loopback, unless the trace viewer is asked for', () => {
  expect(namesWhere(({ ports, profiles }) => ports && !profiles)).toEqual(['gateway']);
  expect(services.gateway.ports).toEqual([
    '${COPPICE_PUBLISH:-127.0.0.1:7420}:7420',
    '${COPPICE_PUBLISH_DASHBOARD:-127.0.0.1:7421}:7421',
  ]);
});

const compose = findTool('docker-compose');
if (compose) {
  test('docker-compose accepts the file with nothing set up', () => {
    const args = ['--file', file, '--env-file', '/dev/null', '--profile', 'traces', 'config', '--services'];
    const names = execFileSync(compose, args, { env: { PWD: dirname(file) }, encoding: 'utf8' });
    expect(names.trim().split('\n').sort()).toEqual(Object.keys(services).sort());
  });
}
