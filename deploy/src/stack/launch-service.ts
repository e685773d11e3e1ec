import { spawn } from 'node:child_process';
import { coppiceScript, type StartReport } from '@coppice/profile/gateway-record';
import type { Environment } from '@coppice/profile/home';
import { heapFlags } from '../heap';
import type { PlannedService } from './service-plan';
import type { Child } from './supervise';

/** Ample for a handover. One that hangs mustn't use up the time that the servers need after it. */
const STOP_TIMEOUT_MS = 15_000;

export function launchService({ name, args, settings }: PlannedService, env: Environment): Child {
  const child = spawn(process.execPath, [...heapFlags(name), coppiceScript(), ...args], {
    cwd: '/',
    env: { ...env, ...settings },
    // Out of the terminal's process group: Ctrl+C reaches the supervisor alone, which stops all in order.
    detached: true,
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  const ended = new Promise<string>((resolve) => {
    child.once('error', (error) => resolve(error.message));
    child.once('close', (code, signal) => resolve(`it ended with ${signal ?? `exit code ${code}`}`));
  });
  const ready = new Promise<void>((resolve, reject) => {
    let reason: string | undefined;
    child.once('message', (report: StartReport) => {
      if (report.ready) resolve();
      else reason = report.reason;
    });
    void ended.then((ending) => reject(new Error(reason ?? ending)));
  });
  return {
    pid: child.pid,
    ready,
    ended,
    async stop() {
      child.kill('SIGTERM');
      child.kill('SIGCONT');
      const timer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
      await ended;
      clearTimeout(timer);
    },
  };
}
