import type { KeybindingDefinitions } from '@earendil-works/pi-tui';

/** Plain letters are taken by the filter, except in a menu. */
export const PICKER_KEYS = {
  'app.sessions.scope': { defaultKeys: 'tab', description: "list this directory's sessions, or all" },
  'app.sessions.fork': { defaultKeys: 'ctrl+f', description: "fork the picked session's active thread" },
  'app.tree.filter': { defaultKeys: 'tab', description: "go to the tree's next filter mode" },
  'app.tree.summary': {
    defaultKeys: 'ctrl+s',
    description: 'summarize the branch that a jump leaves, or not',
  },
  'app.tree.menuSummary': { defaultKeys: 's', description: "the same, in an entry's menu or a rewind" },
  'app.rewind.force': { defaultKeys: 'f', description: "in a rewind, replace others' changes too, or not" },
  'app.tools.toggle': { defaultKeys: 'space', description: 'tick a tool, or untick it' },
  'app.tools.toggleAll': { defaultKeys: 'tab', description: 'tick all tools, or none' },
  'app.provider.setUp': { defaultKeys: 'ctrl+r', description: 'give a provider another key or model' },
} as const satisfies KeybindingDefinitions;
