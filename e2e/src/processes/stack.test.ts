import { describe } from 'vitest';
import { useWorld } from '../support/world';
import { testCliRestart } from './cli-restart.suite';
import { testPostgresFaults } from './postgres-faults.suite';
import { testRecovery } from './recovery.suite';
import { testRestarts } from './restarts.suite';
import { testTransport } from './transport.suite';

const env = { COPPICE_LEASE_TTL_MS: '3000', OPENAI_API_KEY: 'a-provider-key' };
const world = useWorld('stack', () => ({ env }));

describe('transport', () => testTransport(world, 'stack'));
describe('restarts', () => testRestarts(world, 'stack'));
describe('recovery', () => testRecovery(world, 'stack'));
describe('commands', () => testCliRestart(world, 'stack'));
describe('faults in Postgres', () => testPostgresFaults(world));
