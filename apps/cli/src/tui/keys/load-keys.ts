import { existsSync, readFileSync } from 'node:fs';
import { type Home, keybindingsPath } from '@coppice/profile/home';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { Key, type KeybindingsConfig, KeybindingsManager, type KeyId } from '@earendil-works/pi-tui';
import { KEY_DEFINITIONS } from './bindings';

const NAMED_KEYS = new Set(
  Object.values(Key).flatMap((key) => (typeof key === 'string' ? key.toLowerCase() : [])),
);

export function loadKeys(home: Home): KeybindingsManager {
  const path = keybindingsPath(home);
  try {
    const remapped = existsSync(path) ? parseKeybindings(readFileSync(path, 'utf8')) : {};
    return new KeybindingsManager(KEY_DEFINITIONS, remapped);
  } catch (cause) {
    throw new CoppiceError(ProblemCode.BAD_CONFIG, `${path}: ${describeError(cause)}`, { cause });
  }
}

export function parseKeybindings(text: string): KeybindingsConfig {
  const written: unknown = JSON.parse(text.trim() || '{}');
  if (typeof written !== 'object' || written === null || Array.isArray(written))
    throw new Error('It must be an object, as in {"app.takeBack": "ctrl+up"}.');
  return Object.fromEntries(
    Object.entries(written).map(([action, keys]: [string, unknown]) => [
      actionNamed(action),
      [keys].flat().map(keyNamed),
    ]),
  );
}

function actionNamed(name: string): string {
  const actions = Object.keys(KEY_DEFINITIONS);
  const action = actions.find((known) => known.toLowerCase() === name.toLowerCase());
  if (action) return action;
  throw new Error(`There is no action "${name}". There are: ${actions.join(', ')}.`);
}

function keyNamed(written: unknown): KeyId {
  const key = typeof written === 'string' ? written.trim().toLowerCase() : '';
  const base = key.replace(/^((ctrl|alt|shift|super)\+)*/, '');
  if (/^[a-z0-9]$/.test(base) || NAMED_KEYS.has(base)) return key as KeyId;
  throw new Error(`${JSON.stringify(written)} is no key. Write one as in "ctrl+q", "alt+up" or "f2".`);
}
