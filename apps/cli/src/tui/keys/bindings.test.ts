import { expect, test } from 'vitest';
import { parseKeybindings } from './bindings';

test('an action takes one key, several or none', () => {
  expect(
    parseKeybindings('{"APP.STOP": "F2", "app.followUp": ["ctrl+f", "alt+enter"], "app.exit": []}'),
  ).toEqual({
    'app.stop': ['f2'],
    'app.followUp': ['ctrl+f', 'alt+enter'],
    'app.exit': [],
  });
});

test.each([
  ['[]', 'must be an object'],
  ['{"app.stpo": "f2"}', 'no action "app.stpo"'],
  ['{"app.stop": "control-c"}', '"control-c" is no key'],
  ['{"app.stop": 3}', '3 is no key'],
])('%s is refused', (text, reason) => {
  expect(() => parseKeybindings(text)).toThrow(reason);
});
