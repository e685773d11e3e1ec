import {
  type Keybinding,
  type KeybindingDefinitions,
  type KeybindingsManager,
  TUI_KEYBINDINGS,
} from '@earendil-works/pi-tui';
import { PICKER_KEYS } from '../picker/keys';

export const APP_KEYS = {
  'app.followUp': {
    defaultKeys: ['ctrl+q', 'ctrl+enter', 'alt+enter'],
    description: 'queue a follow-up for after the turn',
  },
  'app.takeBack': { defaultKeys: 'alt+up', description: 'take the newest waiting message back' },
  'app.takeBackAll': { defaultKeys: 'alt+shift+up', description: 'take all waiting messages back' },
  'app.interrupt': {
    defaultKeys: 'escape',
    description: "take the queue back and stop the turn; cancel a retry's wait",
  },
  'app.stop': { defaultKeys: 'ctrl+c', description: 'stop and keep the queue; when idle, clear, then leave' },
  'app.exit': { defaultKeys: 'ctrl+d', description: 'leave, if the composer is empty' },
  'app.expand': { defaultKeys: 'ctrl+o', description: 'unfold or fold output and reasoning' },
  'app.suspend': { defaultKeys: 'ctrl+z', description: 'suspend to the shell' },
} as const satisfies KeybindingDefinitions;

type AppKeybindings = Record<keyof typeof APP_KEYS | keyof typeof PICKER_KEYS, true>;

declare module '@earendil-works/pi-tui' {
  // eslint-disable-next-line @typescript-eslint/no-empty-object-type -- It merges with the library's.
  interface Keybindings extends AppKeybindings {}
}

export const KEY_DEFINITIONS: KeybindingDefinitions = { ...TUI_KEYBINDINGS, ...APP_KEYS, ...PICKER_KEYS };

/** The first key of an action, for a hint. */
export function keyName(keys: KeybindingsManager, action: Keybinding): string {
  return keyNames(keys, action)[0] ?? '(unbound)';
}

export function keyNames(keys: KeybindingsManager, action: Keybinding): string[] {
  return keys.getKeys(action).map((key) => key.replace('escape', 'esc'));
}
