import { makeTempDir } from '@coppice/testing/servers';
import { describe } from 'vitest';
import { ANY_MODE, useWorld } from '../support/world';
import { testClients } from './clients.suite';
import { testFileProperty } from './files.property.suite';
import { testRecording } from './recording.suite';
import { testWorktrees } from './worktrees.suite';

// The host keeps its indexes and worktrees in the user's home, and these tests delete some.
const world = useWorld(ANY_MODE, () => ({ env: { HOME: makeTempDir() } }));

describe('recording', () => testRecording(world));
describe('worktrees', () => testWorktrees(world));
describe('clients', () => testClients(world));
describe('any sequence of steps', () => testFileProperty(world));
