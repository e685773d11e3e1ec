import { describe } from 'vitest';
import { useWorld } from '../support/world';
import { testKilledRestore } from './backup.suite';
import { testChannelsAcrossCrashes } from './channels.suite';
import { testCliRestart } from './cli-restart.suite';
import { testClientsAcrossCrashes } from './clients.suite';
import { testFilesAcrossCrashes } from './files.suite';
import { testRecovery } from './recovery.suite';
import { testRestarts } from './restarts.suite';
import { testTransport } from './transport.suite';

// A lease longer than any test shows that a restart doesn't wait for it.
const env = {
  COPPICE_LEASE_TTL_MS: '600000',
  OPENAI_API_KEY: 'a-provider-key',
  COPPICE_NATS_TOKEN: 'service-secret',
  USUAL: 'inherited',
};
const world = useWorld('embedded', () => ({ env }));

describe('backups', () => testKilledRestore(world));
describe('transport', () => testTransport(world, 'embedded'));
describe('restarts', () => testRestarts(world, 'embedded'));
describe('recovery', () => testRecovery(world, 'embedded'));
describe('files', () => testFilesAcrossCrashes(world));
describe('commands', () => testCliRestart(world, 'embedded'));
describe('clients', () => testClientsAcrossCrashes(world, 'embedded'));
describe('channels', () => testChannelsAcrossCrashes(world));
