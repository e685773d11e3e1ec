import { describe } from 'vitest';
import { useWorld } from '../support/world';
import { testCliRestart } from './cli-restart.suite';
import { testRecovery } from './recovery.suite';
import { testRestarts } from './restarts.suite';
import { testTransport } from './transport.suite';

// A lease longer than any test shows that a restart doesn't wait for it.
const env = { COPPICE_LEASE_TTL_MS: '600000', OPENAI_API_KEY: 'a-provider-key' };
// Here every command is a process of the built product.
const world = useWorld('embedded', () => ({ env, runCli: undefined }));

describe('transport', () => testTransport(world, 'embedded'));
describe('restarts', () => testRestarts(world, 'embedded'));
describe('recovery', () => testRecovery(world, 'embedded'));
describe('commands', () => testCliRestart(world, 'embedded'));
