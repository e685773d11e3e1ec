import { expect, test } from 'vitest';
import { parseInvocation } from './invocation';
import { readSettings } from './settings';

test('every missing or wrong setting is named at once, and a password is not repeated', () => {
  const read = () =>
    readSettings(['COPPICE_LISTEN', 'COPPICE_POSTGRES_URL', 'COPPICE_NATS_TOKEN_FILE', 'COPPICE_SOCKET'], {
      COPPICE_POSTGRES_URL: 'postgres://coppice:hunter2@db/coppice',
      COPPICE_NATS_TOKEN_FILE: '/no/such/file',
    });
  expect(read).toThrow(
    /^COPPICE_LISTEN isn't set.*\nCOPPICE_POSTGRES_URL is wrong.*no password.*\nCOPPICE_NATS_TOKEN_FILE: .*can't be read.*$/,
  );
  expect(read).not.toThrow('hunter2');
});

test.each([
  ['COPPICE_HOME', 'relative/home'],
  ['COPPICE_LISTEN', '7420'],
  ['COPPICE_LISTEN', 'host:70000'],
  ['COPPICE_STORE_ADDRESS', 'a:1,,b:2'],
  ['COPPICE_NATS_URL', 'nats:4222'],
  ['COPPICE_REDIS_URL', 'http://redis'],
  ['COPPICE_LEASE_TTL_MS', '10s'],
  ['COPPICE_LEASE_TTL_MS', '0'],
  ['COPPICE_HEALTH_SOCKET', `/${'x'.repeat(200)}`],
])('%s=%s is refused', (name, text) => {
  expect(() => readSettings([name], { [name]: text })).toThrow(`${name} is wrong. It must be`);
});

test('spaces and the line ends of an env file change nothing', () => {
  const env = { COPPICE_STORE_ADDRESS: 'a:1, [::1]:2\r', COPPICE_LEASE_TTL_MS: ' ' };
  expect(readSettings(Object.keys(env), env)).toEqual({ COPPICE_STORE_ADDRESS: 'a:1,[::1]:2' });
});

test.each([
  [
    [],
    'Choose from: embedded, stack, session-store, turn-runner, compactor, predictor, gc, gateway, workspace-host.',
  ],
  [['runner'], 'There is no "runner" to serve. Choose from: embedded, stack, session-store'],
  [['gc', 'gateway'], 'is a second'],
  [['gc', '--scale', 'gc=2'], '--scale goes with'],
  [['stack', '--check'], '--check goes with'],
  [['stack', '--scale', 'gc=0'], 'N is from 1 to 16'],
  [['stack', '--scale', 'postgres=2'], 'SERVICE one of'],
  [['stack', '--loud'], "Unknown option '--loud'"],
])('`coppice serve` refuses %j', (args, message) => {
  expect(() => parseInvocation(args)).toThrow(message);
});

test('a list of gateways must name one', () => {
  expect(() => readSettings(['COPPICE_GATEWAY'], { COPPICE_GATEWAY: ', ,' })).toThrow('COPPICE_GATEWAY');
});
