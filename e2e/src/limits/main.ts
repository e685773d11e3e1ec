import { parseArgs } from 'node:util';
import type { GatewayMode } from '@coppice/profile/gateway-record';
import { describeError } from '@coppice/protocol';
import { checkAttachment } from './checks/attachment';
import { checkHooks, checkLookUps, checkScripts, checkWebFetch } from './checks/calls';
import { checkBriefAndTask, checkSchedule } from './checks/brief';
import { checkIndexAge, checkIndexCache, checkIndexGrowth } from './checks/change-index';
import { checkPairingCode, checkSlackFile, checkTelegramFile } from './checks/channels';
import {
  checkAttempts,
  checkChanges,
  checkCopies,
  checkForkedFiles,
  checkHugeFolder,
  checkLanding,
  checkLargeRewind,
  checkRewindPreview,
  checkTrackedBytes,
  checkWorktree,
} from './checks/files';
import { checkHosts, checkMove } from './checks/hosts';
import { checkJpeg, checkPng } from './checks/image';
import { checkImports } from './checks/imports';
import { checkNesting, checkValues } from './checks/json';
import { checkLargeTranscript } from './checks/large-transcript';
import { checkLine } from './checks/line';
import { checkMcp } from './checks/mcp';
import { checkMessage } from './checks/message';
import { checkToolOutput } from './checks/tool-output';
import { checkGuardedFolders, checkSearchApproval, checkSearchCopy, checkTools } from './checks/tools';
import { checkWaitingInputs } from './checks/waiting-inputs';
import { runCheck } from './run-check';
import type { Check } from './trial';

const CHECKS: Readonly<Record<string, Check>> = {
  message: checkMessage,
  attachment: checkAttachment,
  jpeg: checkJpeg,
  png: checkPng,
  line: checkLine,
  nesting: checkNesting,
  values: checkValues,
  'waiting-inputs': checkWaitingInputs,
  'tool-output': checkToolOutput,
  'large-transcript': checkLargeTranscript,
  changes: checkChanges,
  copies: checkCopies,
  'large-rewind': checkLargeRewind,
  'huge-folder': checkHugeFolder,
  'tracked-bytes': checkTrackedBytes,
  worktree: checkWorktree,
  'forked-files': checkForkedFiles,
  attempts: checkAttempts,
  landing: checkLanding,
  move: checkMove,
  hosts: checkHosts,
  hooks: checkHooks,
  scripts: checkScripts,
  'web-fetch': checkWebFetch,
  imports: checkImports,
  brief: checkBriefAndTask,
  schedule: checkSchedule,
  tools: checkTools,
  'search-approval': checkSearchApproval,
  'search-copy': checkSearchCopy,
  'guarded-folders': checkGuardedFolders,
  'look-ups': checkLookUps,
  mcp: checkMcp,
  'rewind-preview': checkRewindPreview,
  'index-age': checkIndexAge,
  'index-growth': checkIndexGrowth,
  'index-cache': checkIndexCache,
  'pairing-code': checkPairingCode,
  'slack-file': checkSlackFile,
  'telegram-file': checkTelegramFile,
};
const MODES: readonly GatewayMode[] = ['embedded', 'stack'];
const USAGE = `npm run limits -- [--mode ${MODES.join('|')}] [--heap-mb N] [${Object.keys(CHECKS).join('|')}]...`;
const MAX_FAULTS_SHOWN = 5;

function readOptions(): { checks: [string, Check][]; modes: GatewayMode[]; heapMegabytes: number } {
  try {
    const { values, positionals } = parseArgs({
      options: { mode: { type: 'string' }, 'heap-mb': { type: 'string', default: '512' } },
      allowPositionals: true,
    });
    const unknown = positionals.find((name) => !Object.hasOwn(CHECKS, name));
    if (unknown !== undefined) throw new Error(`There is no check named "${unknown}".`);
    const modes = MODES.filter((mode) => (values.mode ?? mode) === mode);
    if (modes.length === 0) throw new Error(`There is no mode named "${values.mode}".`);
    if (!/^[1-9]\d*$/.test(values['heap-mb'])) throw new Error('--heap-mb takes a whole number.');
    const checks = Object.entries(CHECKS).filter(
      ([name]) => positionals.length === 0 || positionals.includes(name),
    );
    return { checks, modes, heapMegabytes: Number(values['heap-mb']) };
  } catch (error) {
    console.error(`${describeError(error)}\nUsage: ${USAGE}`);
    process.exit(2);
  }
}

const { checks, modes, heapMegabytes } = readOptions();
console.log(`Each process has a heap of ${heapMegabytes} MB. Peaks are of resident memory.\n`);
for (const mode of modes) {
  for (const [name, check] of checks) {
    const startMs = performance.now();
    const { faults, peakMegabytes, slowestRefusalMs } = await runCheck(check, mode, heapMegabytes);
    const figures = [...peakMegabytes].map(([process, peak]) => `${process} ${peak.toFixed(0)} MB`);
    if (slowestRefusalMs > 0) figures.push(`slowest refusal ${(slowestRefusalMs / 1000).toFixed(1)} s`);
    const seconds = ((performance.now() - startMs) / 1000).toFixed(0);
    console.log(
      `${name}, ${mode}: ${faults.length > 0 ? 'FAILED' : 'passed'} in ${seconds} s; ${figures.join(', ')}`,
    );
    for (const fault of faults.slice(0, MAX_FAULTS_SHOWN)) console.log(`  ${fault.slice(0, 1500)}`);
    if (faults.length > 0) process.exitCode = 1;
  }
}
