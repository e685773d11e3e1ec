import { describe } from 'vitest';
import { ANY_MODE, useWorld } from '../support/world';
import { testBackupToStack } from './backup.suite';
import { testChannelsAcrossCrashes } from './channels.suite';
import { testCliRestart } from './cli-restart.suite';
import { testClientsAcrossCrashes } from './clients.suite';
import { testPostgresFaults } from './postgres-faults.suite';
import { testRecovery } from './recovery.suite';
import { testRestarts } from './restarts.suite';
import { testSecuredStack } from './secured-stack.suite';
import { testSupervisor } from './supervisor.suite';
import { testTransport } from './transport.suite';
import { testTwoRunners } from './two-runners.suite';

const env = { COPPICE_LEASE_TTL_MS: '3000', OPENAI_API_KEY: 'a-provider-key', USUAL: 'inherited' };
const world = useWorld('stack', () => ({ env, scale: { 'turn-runner': 2 } }));

describe('backups', () => testBackupToStack(world));
describe('transport', () => testTransport(world, 'stack'));
describe('faults in Postgres', () => testPostgresFaults(world));
describe('two runners', () => testTwoRunners(world));
describe('recovery', () => testRecovery(world, 'stack'));
describe('commands', () => testCliRestart(world, 'stack'));
describe.runIf(ANY_MODE === 'stack')('clients', () => testClientsAcrossCrashes(world, 'stack'));
describe('restarts', () => testRestarts(world, 'stack'));
// After each kill of a gateway, its channels wait ten seconds for their lease.
describe.runIf(process.env['CHANNEL_MESSAGES'])('channels', () => testChannelsAcrossCrashes(world));
describe('the supervisor', () => testSupervisor(world));
describe('with TLS and tracing', () => testSecuredStack(world));
