import { mkdir, mkdtemp, readFile, realpath, rm, stat, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ProblemCode } from '@coppice/protocol';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { approvalsPath, placedRules, rulesThatHoldIn, saveApprovalRules } from './approval-rules';
import { findHome } from './home';
import { keysPath, listKeys, removeKey, saveKey } from './keys';
import { loadProfile } from './load-profile';
import { createProfile, listProfiles } from './profiles';

let home;

beforeEach(async () => {
  home = findHome({ COPPICE_HOME: await realpath(await mkdtemp(join(tmpdir(), 'coppice-profile-'))) });
});
afterEach(() => rm(home.configDir, { recursive: true }));

const bash = (commandPrefix) => ({ toolName: 'bash', commandPrefix, path: '', domain: '' });
const rulesIn = async (cwd) => {
  const { allow, deny } = (await loadProfile(home, 'default')).approvalRules;
  return rulesThatHoldIn(cwd, { allow: placedRules(allow), deny: placedRules(deny) });
};

async function writeRules(text) {
  await createProfile(home, 'default');
  await writeFile(approvalsPath(home, 'default'), text);
}

test('only the default profile exists without a folder', async () => {
  expect(await listProfiles(home)).toEqual(['default']);
  await expect(loadProfile(home, 'work')).rejects.toMatchObject({
    code: ProblemCode.NOT_FOUND,
    message: expect.stringContaining('coppice profile create work'),
  });
  const dir = await createProfile(home, 'work');
  expect(await loadProfile(home, 'work')).toMatchObject({ name: 'work', dir });
  expect(await listProfiles(home)).toEqual(['default', 'work']);
});

test('keys are saved for the owner alone, listed and removed', async () => {
  await saveKey(home, 'default', 'OpenAI', ' sk-one\r\n');
  await saveKey(home, 'default', 'google', '12345');
  expect((await stat(keysPath(home, 'default'))).mode & 0o777).toBe(0o600);
  expect((await loadProfile(home, 'default')).keys).toEqual({ openai: 'sk-one', google: '12345' });
  expect(await removeKey(home, 'default', 'openai')).toBe(true);
  expect(await removeKey(home, 'default', 'openai')).toBe(false);
  expect(await listKeys(home, 'default')).toEqual(['google']);
});

test('a key for an unknown provider, or one that no header could carry, is refused', async () => {
  await expect(saveKey(home, 'default', 'opnai', 'k')).rejects.toThrow('There is no such provider');
  await expect(saveKey(home, 'default', 'openai', 'two words')).rejects.toThrow('Nothing was saved');
});

test('an allow rule holds in its directory, a deny rule below it too, and one with none everywhere', async () => {
  await writeRules(`allow:
  - { tool: Bash, command: ls }
  - { tool: bash, command: make, directory: /code/app/ }
deny:
  - { tool: bash, command: git push, directory: /code/app }
`);
  expect(await rulesIn('/code/app')).toEqual({ allow: [bash('ls'), bash('make')], deny: [bash('git push')] });
  expect(await rulesIn('/code/app/lib')).toEqual({ allow: [bash('ls')], deny: [bash('git push')] });
  expect(await rulesIn('/code/apple')).toEqual({ allow: [bash('ls')], deny: [] });
});

test('rules follow a directory that is reached through a symlink', async () => {
  const [real, link] = [join(home.dataDir, 'real'), join(home.dataDir, 'link')];
  await mkdir(real);
  await symlink(real, link);
  await saveApprovalRules(home, 'default', link, [bash('make')]);
  expect((await rulesIn(real)).allow).toEqual([bash('make')]);
  expect((await rulesIn(link)).allow).toEqual([bash('make')]);
});

test('saves made at once all land, once each, and comments stay', async () => {
  await writeRules('# Mine\nallow:\ndeny:\n  - { tool: bash, command: rm } # never\n');
  const rules = Array.from({ length: 8 }, (_, index) => bash(`make a${index}, b: #c`));
  await Promise.all([...rules, ...rules].map((rule) => saveApprovalRules(home, 'default', '/code', [rule])));
  const { allow, deny } = await rulesIn('/code');
  expect(allow.toSorted((a, b) => a.commandPrefix.localeCompare(b.commandPrefix))).toEqual(rules);
  expect(deny).toEqual([bash('rm')]);
  expect(await readFile(approvalsPath(home, 'default'), 'utf8')).toMatch(/^# Mine\n.*# never\n$/s);
});

test('a broken rules file stops the profile from loading, and is not overwritten', async () => {
  const text = 'deny:\n  - { tool: read, path: secrets }\n';
  await writeRules(text);
  const message = 'approvals.yml, line 2: deny[0].path must be an absolute path';
  await expect(loadProfile(home, 'default')).rejects.toThrow(message);
  await expect(saveApprovalRules(home, 'default', '/code', [bash('ls')])).rejects.toThrow(message);
  expect(await readFile(approvalsPath(home, 'default'), 'utf8')).toBe(text);
});

test.each([
  ['{ tool: reed }', 'tool names no tool. Remove the rule, or use one of: read, write'],
  ['{ tool: mcp__ }', 'tool names no tool'],
  ['{ tool: read, command: cat }', 'command works only with tool: bash'],
  ['{ tool: mcp__files, path: /a }', 'path works only with the tools read'],
  ['{ tool: bash, command: "git push:*" }', 'command must be the plain first words'],
  ['{ tool: bash, command: “git push” }', 'command has a curly quote'],
  ['{ tool: bash, command: }', 'command has no value'],
  ['{ tool: read, path: ~ }', 'path has no value. Give it one, or remove the key. For your home, write ~/'],
  ['{ tool: bash, directory: /code/* }', 'directory takes no wildcards'],
])('the rule %s is refused, with its line and the cure', async (rule, message) => {
  await writeRules(`deny:\n  - { tool: mcp__files__delete }\n  - ${rule}\n`);
  await expect(loadProfile(home, 'default')).rejects.toThrow(`approvals.yml, line 3: deny[1].${message}`);
});
