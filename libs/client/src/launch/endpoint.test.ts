import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { identify, writeRecord } from '@coppice/profile/gateway-record';
import { findHome } from '@coppice/profile/home';
import { ensureOwnerToken } from '@coppice/profile/secrets';
import { ProblemCode } from '@coppice/protocol';
import { afterAll, expect, test } from 'vitest';
import { ensureGateway } from './ensure-gateway';

const dir = mkdtempSync(join(tmpdir(), 'coppice-endpoint-'));
const home = findHome({ COPPICE_HOME: join(dir, 'home') });
afterAll(() => rmSync(dir, { recursive: true }));

const PEM = '-----BEGIN CERTIFICATE-----\n';
const [caFile, tokenFile] = [join(dir, 'ca.pem'), join(dir, 'token')];
writeFileSync(caFile, PEM);
writeFileSync(tokenFile, 'from-file\n');

const launch = (env) => ensureGateway({ home, env: { COPPICE_TOKEN: 'secret', ...env } });

test.each([
  [{ COPPICE_GATEWAY: 'team.test:7420' }, { address: 'team.test:7420' }],
  [{ COPPICE_GATEWAY: ' http://[::1]:7420/\r' }, { address: '[::1]:7420' }],
  [{ COPPICE_GATEWAY: 'unix:/run/gateway.sock' }, { address: 'unix:/run/gateway.sock' }],
  [{ COPPICE_GATEWAY: 'HTTPS://team.test' }, { address: 'team.test:443', tls: {} }],
  [
    { COPPICE_GATEWAY: 'https://team.test:1', COPPICE_CA_FILE: caFile },
    { address: 'team.test:1', tls: { ca: Buffer.from(PEM) } },
  ],
  [
    { COPPICE_GATEWAY: 'team.test:1', COPPICE_TOKEN: '', COPPICE_TOKEN_FILE: tokenFile },
    { address: 'team.test:1', token: 'from-file' },
  ],
])('a remote gateway is used as named, and nothing is started (%#)', async (env, endpoint) => {
  expect(await launch(env)).toEqual({ token: 'secret', local: false, ...endpoint });
  expect(existsSync(home.dataDir)).toBe(false);
});

test.each([
  [{ COPPICE_GATEWAY: 'team.test' }, 'Write host:port'],
  [{ COPPICE_GATEWAY: 'team.test:70000' }, 'Write host:port'],
  [{ COPPICE_GATEWAY: 'ftp://team.test:1' }, 'Write host:port'],
  [{ COPPICE_GATEWAY: 'team.test:1', COPPICE_TOKEN: '' }, "COPPICE_TOKEN isn't"],
  [{ COPPICE_GATEWAY: 'team.test:1', COPPICE_TOKEN: 'two words' }, 'COPPICE_TOKEN holds more than one word'],
  [{ COPPICE_GATEWAY: 'team.test:1', COPPICE_CA_FILE: caFile }, 'Write https://team.test:1'],
  [{ COPPICE_GATEWAY: 'https://team.test', COPPICE_CA_FILE: join(dir, 'none') }, "can't be read"],
  [{ COPPICE_GATEWAY: 'https://team.test', COPPICE_CA_FILE: tokenFile }, 'holds no certificate'],
])('a wrong setting is refused by name (%#)', async (env, message) => {
  await expect(launch(env)).rejects.toMatchObject({
    code: ProblemCode.UNAVAILABLE,
    message: expect.stringContaining(message),
  });
});

test("whoever waits for a stack's gateway to restart isn't told of the stack's own start", async () => {
  const stackHome = findHome({ COPPICE_HOME: join(dir, 'stack') });
  mkdirSync(stackHome.dataDir);
  ensureOwnerToken(stackHome);
  const self = identify(process.pid);
  const record = (ready) =>
    writeRecord(stackHome, {
      ...{ ...self, mode: 'stack', phase: 'ready', notices: ['Creating the database.'] },
      services: [{ ...self, name: 'gateway', socket: join(dir, 'gateway.sock'), ready }],
    });
  record(false);
  const told = [];
  const onProgress = (message) => told.push(message) && record(true);
  await ensureGateway({ home: stackHome, env: {}, onProgress });
  expect(told).toEqual(["Waiting for the stack's gateway, which is being restarted."]);
});
