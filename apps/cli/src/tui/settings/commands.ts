import type { SlashCommand } from '../context';

const models = (): Promise<typeof import('./models')> => import('./models');

/** Loaded when they are used: the config's schema would slow every launch. */
export const SETTINGS_COMMANDS: readonly SlashCommand[] = [
  {
    name: 'model',
    argument: '[NAME]',
    summary: "choose this session's model",
    run: async (tui, name) => (await models()).switchModel(tui, name),
  },
  {
    name: 'effort',
    argument: '[LEVEL]',
    summary: 'choose how hard the model reasons',
    run: async (tui, level) => (await models()).switchEffort(tui, level),
  },
  {
    name: 'provider',
    argument: '[NAME]',
    summary: 'choose a provider, and connect it',
    run: async (tui, name) => (await import('./providers')).switchProvider(tui, name),
  },
  {
    name: 'settings',
    summary: "change the profile's settings",
    run: async (tui) => (await import('./settings-page')).openSettings(tui),
  },
];
