// npm run breaking: fails if the protos break the latest release's public API, or what that release stored.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { root } from './steps/root.mjs';

/** What these declare may change freely, unless a public or a stored message holds it. All other files are public. */
const INTERNAL_FILES = [
  'backup.proto',
  'backup_store_service.proto',
  'batch_store_service.proto',
  'bus.proto',
  'channel_store_service.proto',
  'gateway_store_service.proto',
  'gc_store_service.proto',
  'store_service.proto', // Only release 0.1.0 has it.
  'stored.proto',
  'worker_store_service.proto',
  'workspace_calls.proto',
  'workspace_files.proto',
  'workspace_hooks.proto',
  'workspace_project.proto',
  'workspace_service.proto',
  'workspace_worktrees.proto',
];

/** What the latest release stores. Each brings along the messages that it holds. */
const STORED_MESSAGES = {
  rows: [
    'EntryBody',
    'EntryPlace',
    'Equipment',
    'Event',
    'Input',
    'McpServers',
    'RolloutMark',
    'Run',
    'Schedule',
    'StoredSession',
    'UserMessage',
  ],
  backups: ['BackupRecord'],
  jobs: [
    'GcReport',
    'Prediction',
    'PredictionOrder',
    'Problem',
    'ReadDueScheduleRequest',
    'RunGcRequest',
    'RunOwed',
    'TakeTickResponse',
  ],
};

const run = (program, args, input) =>
  execFileSync(program, args, { cwd: root, input, maxBuffer: Infinity, stdio: ['pipe', 'pipe', 'inherit'] });

function publicTypes(protoDir) {
  const { file: files } = JSON.parse(
    run('buf', ['build', protoDir, '--exclude-imports', '-o', '-#format=json']),
  );
  return files
    .filter(({ name }) => !INTERNAL_FILES.includes(basename(name)))
    .flatMap(({ package: prefix, service = [], messageType = [], enumType = [] }) =>
      [...service, ...messageType, ...enumType].map(({ name }) => `${prefix}.${name}`),
    );
}

/** Only the release's side is cut down to `types`, so buf looks for each of them among all of today's protos. */
function isCompatible(protoDir, types, category) {
  const image = run('buf', ['build', protoDir, ...types.flatMap((type) => ['--type', type]), '-o', '-']);
  const config = JSON.stringify({
    version: 'v2',
    modules: [{ path: 'proto' }],
    breaking: { use: [category] },
  });
  const { status, error } = spawnSync('buf', ['breaking', '--config', config, '--against', '-'], {
    cwd: root,
    input: image,
    stdio: ['pipe', 'inherit', 'inherit'],
  });
  if (error) throw error;
  return status === 0;
}

const { version, commit } = JSON.parse(readFileSync(join(root, 'releases.json'), 'utf8')).at(-1);
if (spawnSync('git', ['cat-file', '-e', commit], { cwd: root }).status !== 0) {
  console.error(
    `This checkout lacks the commit of release ${version}, as a shallow clone does. Get it with:\n` +
      `  git fetch --depth 1 origin ${commit}`,
  );
  process.exit(1);
}

const releaseDir = mkdtempSync(join(tmpdir(), 'coppice-protos-'));
try {
  run('tar', ['-xf', '-', '-C', releaseDir], run('git', ['archive', commit, 'proto']));
  const protoDir = join(releaseDir, 'proto');
  const storedTypes = Object.values(STORED_MESSAGES).flatMap((names) =>
    names.map((name) => `coppice.v1.${name}`),
  );
  const checks = [
    // Clients generate code from these files, so a public type also keeps its file. A stored one may move.
    { subject: 'The public API', types: publicTypes(protoDir), category: 'FILE' },
    { subject: 'What is stored', types: storedTypes, category: 'PACKAGE' },
  ];
  for (const { subject, types, category } of checks) {
    const compatible = isCompatible(protoDir, types, category);
    console.log(`${subject} ${compatible ? 'is' : 'is not'} compatible with release ${version}.`);
    if (!compatible) process.exitCode = 1;
  }
} finally {
  rmSync(releaseDir, { recursive: true });
}
