import { setTimeout as sleep } from 'node:timers/promises';
import {
  type GatewayRecord,
  isRunning,
  type ProcessIdentity,
  readLiveRecord,
  signalProcess,
} from '@coppice/profile/gateway-record';
import type { Home } from '@coppice/profile/home';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { unavailable } from './endpoint';

const POLL_MS = 20;
/** Longer than the time that the process gives itself. */
const CLEAN_STOP_TIMEOUT_MS = 60_000;
const KILL_TIMEOUT_MS = 10_000;

/** Stops what runs in the home, even if it is still starting. Returns its record; undefined if nothing ran. */
export async function stopGateway(home: Home): Promise<GatewayRecord | undefined> {
  const record = readLiveRecord(home);
  if (record?.hosted) {
    const message = `Coppice runs inside process ${record.pid}, a program that embeds it. It stops when that program does.`;
    throw new CoppiceError(ProblemCode.CONFLICT, message);
  }
  if (record) await stopProcess(record);
  return record;
}

export async function stopProcess(target: ProcessIdentity): Promise<void> {
  signalProcess(target, 'SIGTERM');
  // A suspended process acts on a signal only once it runs again.
  signalProcess(target, 'SIGCONT');
  if (await hasEndedWithin(target, CLEAN_STOP_TIMEOUT_MS)) return;
  // Nothing that was acknowledged is lost by this.
  signalProcess(target, 'SIGKILL');
  if (await hasEndedWithin(target, KILL_TIMEOUT_MS)) return;
  throw unavailable(`Process ${target.pid} outlives SIGKILL. The disk that holds the home may be hanging.`);
}

async function hasEndedWithin(target: ProcessIdentity, timeoutMs: number): Promise<boolean> {
  for (let waitedMs = 0; waitedMs < timeoutMs && isRunning(target); waitedMs += POLL_MS) await sleep(POLL_MS);
  return !isRunning(target);
}
