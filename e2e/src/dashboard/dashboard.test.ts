import { findChromium } from '@coppice/testing/browser';
import { describe } from 'vitest';
import { useDashboard } from '../support/use-dashboard';
import { ANY_MODE, useWorld } from '../support/world';
import { testApp } from './app.suite';
import { testChanges } from './changes.suite';
import { testCommands } from './commands.suite';
import { testConversation } from './conversation.suite';
import { testServer } from './server.suite';
import { testTree } from './tree.suite';

const world = useWorld(ANY_MODE);
const chromium = findChromium();

describe("the dashboard's server", () => testServer(world));

describe.runIf(chromium)('the dashboard in Chromium', () => {
  const dashboard = useDashboard(world, chromium);
  describe('conversation', () => testConversation(world, dashboard));
  describe('commands', () => testCommands(world, dashboard));
  describe('tree', () => testTree(world, dashboard));
  describe('changes', () => testChanges(world, dashboard));
  describe('app', () => testApp(world, dashboard));
});
