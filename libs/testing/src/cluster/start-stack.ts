import { spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { coppiceScript, gatewayLogPath, type StartReport } from '@coppice/profile/gateway-record';
import type { Environment, Home } from '@coppice/profile/home';

/** Runs `coppice serve stack` until it is ready. Its output goes where an embedded process's does. */
export function startStack(
  home: Home,
  env: Environment,
  scale: Readonly<Record<string, number>>,
): Promise<void> {
  mkdirSync(dirname(gatewayLogPath(home)), { recursive: true });
  const log = openSync(gatewayLogPath(home), 'a');
  const scaleArgs = Object.entries(scale).flatMap(([name, count]) => ['--scale', `${name}=${count}`]);
  const supervisor = spawn(process.execPath, [coppiceScript(), 'serve', 'stack', ...scaleArgs], {
    cwd: '/',
    env,
    stdio: ['ignore', log, log, 'ipc'],
  });
  closeSync(log);
  return new Promise((resolve, reject) => {
    supervisor.once('error', reject);
    supervisor.once('close', (code, signal) => reject(new Error(`The stack ended with ${signal ?? code}`)));
    supervisor.once('message', (report: StartReport) => {
      if (!report.ready) return reject(new Error(report.reason));
      supervisor.disconnect();
      supervisor.unref();
      resolve();
    });
  });
}
