import { createHash, randomUUID } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import { createLocalBus } from '@coppice/bus';
import { connect } from '@coppice/client';
import { startGateway } from '@coppice/gateway';
import { createLocalJobs } from '@coppice/jobs';
import { findHome, profileDir } from '@coppice/profile';
import { StagedFolder } from '@coppice/profile/backup';
import { BackupRecord, ProblemCode, TreeFilter, VERSION } from '@coppice/protocol';
import { connectInProcess, SessionEnvironments, silentLogger as log } from '@coppice/runtime';
import { POSTGRES_OPTIONS, startSessionStore } from '@coppice/session-store';
import { createTestDatabase, makeTempDir } from '@coppice/testing';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';

const CONFIG = `# Mine
model: local/coder
providers:
  local: &local
    baseUrl: http://127.0.0.1:9/v1
    headers:
      X-Key: zanzibar # zanzibar
  other: { <<: [*local, { headers: { X-Other: zanzibar } }] }
`;

const home = findHome({ COPPICE_HOME: makeTempDir() });
const stops = [];
let client, gatewayOptions;

beforeAll(async () => {
  const database = await createTestDatabase('postgres', POSTGRES_OPTIONS);
  const [bus, jobs] = [createLocalBus(log), createLocalJobs({ log, stateDir: makeTempDir() })];
  const store = await startSessionStore({ sql: database.sql, bus, log });
  const listeners = [{ address: '127.0.0.1:0', local: false }];
  const parts = { store: connectInProcess(store.bindings, log), bus, jobs, home, log };
  gatewayOptions = { ...parts, environments: new SessionEnvironments(), ownerToken: 'secret', listeners };
  const gateway = await startGateway(gatewayOptions);
  client = connect({ address: gateway.addresses[0], token: 'secret' });
  stops.push(
    () => client.close(),
    gateway.stop,
    store.stop,
    () => jobs.close(),
    () => database.close(),
  );
});

afterAll(async () => {
  for (const stop of stops) await stop();
});

function put(profile, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(profileDir(home, profile), path)), { recursive: true });
    writeFileSync(join(profileDir(home, profile), path), content);
  }
}

function filesIn(dir) {
  const found = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((child) => child.isFile());
  const paths = found.map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(paths.map((path) => [relative(dir, path), readFileSync(path, 'utf8')]));
}
const filesOf = (profile) => filesIn(profileDir(home, profile));
const sessionsOf = async (profile) => (await client.sessions.listSessions({ profile })).sessions;

async function backUp(profile) {
  const responses = [];
  for await (const response of client.backups.backUpProfile({ profile })) responses.push(response);
  return { bytes: Buffer.concat(responses.map(({ chunk }) => chunk)), ...responses.at(-1).summary };
}

function restore(bytes, options) {
  async function* requests() {
    yield options;
    for (let start = 0; start < bytes.length; start += 333)
      yield { chunk: bytes.subarray(start, start + 333) };
  }
  return client.backups.restoreProfile(requests());
}

// The framing once more, as docs/develop/formats.md gives it.

function unpack(bytes) {
  const records = [];
  for (let start = bytes.indexOf('\n') + 1; start < bytes.length;) {
    const end = start + 36 + bytes.readUInt32BE(start);
    records.push(BackupRecord.decode(inflateRawSync(bytes.subarray(start + 36, end))).kind);
    start = end;
  }
  return records;
}

function pack(records, line = `coppice-backup 1 ${VERSION}\n`) {
  let checksum = createHash('sha256').update(line).digest();
  const frames = records.flatMap((kind) => {
    const body = deflateRawSync(BackupRecord.encode(BackupRecord.create({ kind })).finish());
    const length = Buffer.alloc(4);
    length.writeUInt32BE(body.length);
    checksum = createHash('sha256').update(checksum).update(body).digest();
    return [length, checksum, body];
  });
  return Buffer.concat([Buffer.from(line), ...frames]);
}

async function smallBackup() {
  const profile = randomUUID();
  put(profile, { 'memory/USER.md': 'Likes tea' });
  await client.sessions.createSession({
    session: { profile, cwd: makeTempDir(), settings: { model: 'demo' } },
  });
  return (await backUp(profile)).bytes;
}

test("the profile's files come along, and no secret does", async () => {
  const kept = {
    'roles/a.md': 'Review\r\n',
    'memory/USER.md': 'x'.repeat(300_000),
    'approvals.yml': '',
    'notes/ü': 'é',
  };
  put('files', {
    ...kept,
    'config.yml': CONFIG,
    'config.yml.bak': CONFIG,
    'keys.yml': 'local: zanzibar',
    'keys.yml.81723': 'local: zanzibar',
    'tls/key.pem': '-----BEGIN EC PRIVATE KEY-----\nzanzibar',
    '.git/objects/1': 'zanzibar',
    'sessions/1.jsonl': 'zanzibar',
  });
  writeFileSync(join(profileDir(home, 'files'), 'hook'), '', { mode: 0o755 });
  symlinkSync('keys.yml', join(profileDir(home, 'files'), 'link'));

  const { bytes, omissions } = await backUp('files');
  expect(
    unpack(bytes)
      .map(({ file }) => String(Buffer.from(file?.chunk ?? '')))
      .join(),
  ).not.toContain('zanzibar');
  expect(omissions.map(({ path }) => path)).toEqual([
    '.git',
    'config.yml: providers.local.headers.X-Key',
    'config.yml: providers.other.headers.X-Key',
    ...['config.yml.bak', 'keys.yml', 'keys.yml.81723', 'link', 'tls/key.pem'],
  ]);

  expect(await restore(bytes, { intoProfile: 'files-2' })).toMatchObject({ profile: 'files-2', omissions });
  expect(filesOf('files-2')).toEqual({
    ...kept,
    hook: '',
    'config.yml': expect.stringMatching(/^# Mine\n[^]*baseUrl/),
  });
  const modeOf = (path) => statSync(join(profileDir(home, 'files-2'), path)).mode & 0o777;
  expect(['', 'hook', 'config.yml'].map(modeOf)).toEqual([0o700, 0o700, 0o600]);

  expect(await restore(bytes, { overwrite: true })).toMatchObject({
    profile: 'files',
    files: { added: [], replaced: [] },
  });
  expect(filesOf('files')['config.yml']).toBe(CONFIG);
});

test.each([
  'providers: { local: { apiKey: zanzibar } }',
  'model: [zanzibar',
  'providers: { openai: { headers: { A: &a openai/zanzibar } } }\nmodel: *a',
])("a config whose secrets can't be taken out stays out: %s", async (config) => {
  put('broken', { 'config.yml': config });
  expect(await backUp('broken')).toMatchObject({ files: 0, omissions: [{ path: 'config.yml' }] });
});

test('a file that differs is kept unless told otherwise, and nothing is written through a link', async () => {
  put('source', { 'memory/USER.md': 'old', 'roles/a.md': 'role', link: 'file', same: 'same' });
  const { bytes } = await backUp('source');
  const outside = makeTempDir();
  put('target', { 'memory/USER.md': 'new', same: 'same' });
  symlinkSync(outside, join(profileDir(home, 'target'), 'roles'));
  symlinkSync(join(outside, 'file'), join(profileDir(home, 'target'), 'link'));
  const rest = { added: [], same: ['same'], blocked: ['link', 'roles/a.md'] };

  expect((await restore(bytes, { intoProfile: 'target' })).files).toEqual({
    ...rest,
    kept: ['memory/USER.md'],
    replaced: [],
  });
  expect(filesOf('target')['memory/USER.md']).toBe('new');
  const { files } = await restore(bytes, { intoProfile: 'target', overwrite: true });
  expect(files).toEqual({ ...rest, kept: [], replaced: ['memory/USER.md'] });
  expect(filesOf('target')).toEqual({ 'memory/USER.md': 'old', same: 'same' });
  expect(readdirSync(outside)).toEqual([]);
});

async function expectRefusal(bytes, message, intoProfile = 'refused') {
  const before = filesIn(home.configDir);
  await expect(restore(bytes, { intoProfile })).rejects.toMatchObject({
    code: ProblemCode.INVALID_ARGUMENT,
    message: expect.stringMatching(message),
  });
  expect(filesIn(home.configDir)).toEqual(before);
  expect(existsSync(profileDir(home, 'refused'))).toBe(false);
}

test('a cut or altered file is refused, and changes nothing', async () => {
  const bytes = await smallBackup();
  for (let offset = bytes.length - 1; offset > 25; offset -= 23) {
    await expectRefusal(bytes.subarray(0, offset), `cut short after ${offset} bytes`, 'default');
    await expectRefusal(Buffer.from(bytes.with(offset, bytes[offset] ^ 1)), /checksum|cut short/);
  }
  await expectRefusal(Buffer.concat([bytes, Buffer.from('\n')]), 'past its end', 'default');
  await expectRefusal(pack(unpack(bytes).slice(0, -1)), 'cut short');
  for (const other of ['', 'hello\n', 'x'.repeat(1000)])
    await expectRefusal(Buffer.from(other), "isn't a backup");
  expect(await sessionsOf('default')).toEqual([]);
  expect((await restore(bytes, { intoProfile: 'default' })).sessions.added).toBe(1);
});

// Never write this file again: it stands for the backups that people have.
test('a backup in format 1 opens', async () => {
  const { profile, sessions, files } = await restore(readFileSync('deploy/test/format-1.backup'), {});
  expect([profile, sessions.added, files.added]).toEqual(['kept', 3, ['memory/USER.md']]);
  const trees = {};
  for (const { id: sessionId, title } of await sessionsOf(profile)) {
    const { nodes } = await client.tree.readTree({ sessionId, filter: TreeFilter.ALL });
    trees[title] = nodes.map(({ label, preview }) => (label && `[${label}] `) + preview.split(/[.:]/)[0]);
  }
  expect(trees).toEqual({
    'What is here?': [
      '[start] What is here?',
      'Listing the directory',
      expect.stringContaining('find'),
      'Reading the latest commits',
      expect.stringContaining('git log'),
      'At the top of the directory',
      'Entry 1',
    ],
    Fork: ['[start] What is here?'],
    Imported: ['Imported'],
  });
});

test("a newer release's backup is refused by name", async () => {
  const records = unpack(await smallBackup());
  await expectRefusal(pack(records, `coppice-backup 2 ${VERSION}\n`), /in format 2.*Upgrade Coppice/);
  await expectRefusal(pack(records, 'coppice-backup 1 99.0.0\n'), /from Coppice 99\.0\.0.*Upgrade Coppice/);
});

test.each([
  '../escaped',
  '/escaped',
  'a/../../escaped',
  '',
  'a//b',
  'a\0',
  'keys.yml',
  'KEYS.YML',
  'sessions/1.jsonl',
])('a file at %j is refused', async (path) => {
  const records = [
    { $case: 'header', header: {} },
    { $case: 'file', file: { path } },
    { $case: 'end', end: {} },
  ];
  await expectRefusal(pack(records), 'where no backup may write');
});

test("a profile's name can't lead out of the home", async () => {
  await expectRefusal(pack([{ $case: 'header', header: { profile: '../up' } }]), "can't name a profile", '');
});

test('where a gateway stopped just after the commit, the next one puts the files in place', async () => {
  const bytes = await smallBackup();
  vi.spyOn(StagedFolder.prototype, 'publish').mockRejectedValueOnce(new Error('stopped'));
  await expect(restore(bytes, { intoProfile: 'crashed' })).rejects.toThrow('stopped');
  await (await startGateway(gatewayOptions)).stop();
  expect(filesOf('crashed')).toEqual({ 'memory/USER.md': 'Likes tea' });
  expect(await sessionsOf('crashed')).toHaveLength(1);
});
