import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LIMITS } from '@coppice/protocol';
import { afterAll, expect, test } from 'vitest';
import { findHome, profileDir } from '../home';
import { Roles } from './roles';

const home = findHome({ COPPICE_HOME: mkdtempSync(join(tmpdir(), 'coppice-roles-')) });
afterAll(() => rmSync(home.configDir, { recursive: true }));

function rolesOf(profile, files) {
  const dir = join(profileDir(home, profile), 'roles');
  mkdirSync(dir, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  return Roles.of(home, profile);
}

test("a profile's file wins over a built-in role, in any letter case and with any line ends", async () => {
  const roles = await rolesOf('own', {
    'Coder.MD': '\uFEFF\r\nMine\r\n\r\nAll mine\r\n',
    '.#x.md': 'x',
    'a.txt': 'x',
  });
  expect([roles.names, await roles.instructionsOf('coder')]).toEqual([
    ['coder', 'scribe'],
    'Mine\n\nAll mine',
  ]);
  await expect(roles.instructionsOf('../roles/Coder')).rejects.toThrow('The roles are coder, scribe.');
});

test('a file that is empty or too long is refused by name, and still listed', async () => {
  const full = `${'x\r\n'.repeat(LIMITS.roleBytes / 2 - 1)}xx`;
  const roles = await rolesOf('bad', { 'empty.md': ' \n', 'full.md': full, 'over.md': `${full}x` });
  expect(await roles.instructionsOf('full')).toHaveLength(LIMITS.roleBytes);
  await expect(roles.instructionsOf('over')).rejects.toThrow(/over\.md is over the limit of 32 KB/);
  expect((await roles.describe('empty')).problem).toMatch(/empty\.md is empty/);
});
