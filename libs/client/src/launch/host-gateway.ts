import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import {
  coppiceScript,
  EXIT_HOME_IN_USE,
  readRecord,
  readStopNote,
  removeRecord,
  type StartReport,
} from '@coppice/profile/gateway-record';
import type { Environment, Home } from '@coppice/profile/home';
import { CoppiceError, describeError, ProblemCode, required } from '@coppice/protocol';
import { type GatewayEndpoint, unavailable } from './endpoint';
import { endpointOf } from './ensure-gateway';

export interface HostedGateway {
  readonly endpoint: GatewayEndpoint;
  /** Throws why the services have stopped, if they have. */
  checkRunning(): void;
  stop(): Promise<void>;
}

/**
 * Runs the embedded services in a thread of this process. There they can't exit it, take its signals or hold
 * up its event loop, and all that they have open closes with the thread.
 */
export async function hostGateway(home: Home, env: Environment): Promise<HostedGateway> {
  // A thread can't start with some of a process's flags.
  const variables = Object.entries(env).filter(
    ([key, value]) => value !== undefined && key !== 'NODE_OPTIONS',
  );
  const thread = new Worker(join(coppiceScript(), '../../dist/server.cjs'), {
    argv: ['serve', 'embedded'],
    execArgv: [],
    env: { ...Object.fromEntries(variables), COPPICE_HOME: home.dataDir },
    stderr: true,
  });
  // A failure comes as a report too.
  thread.stderr.resume();

  let reason: string | undefined;
  let exitCode: number | undefined;
  thread.on('error', (error) => (reason ??= describeError(error)));
  const ended = new Promise<number>((resolve) => thread.on('exit', resolve)).then((code) => {
    exitCode = code;
    // A record is believed for as long as its process lives, and this one outlives the thread.
    if (code !== 0 && code !== EXIT_HOME_IN_USE && readRecord(home)?.pid === process.pid) removeRecord(home);
  });
  const ready = new Promise<void>((resolve) => {
    thread.on('message', (report: StartReport) => (report.ready ? resolve() : (reason ??= report.reason)));
  });
  const checkRunning = (): void => {
    if (exitCode === undefined) return;
    if (exitCode === EXIT_HOME_IN_USE) {
      const message = `Another Coppice already serves ${home.dataDir}. Connect to it, or embed with another home.`;
      throw new CoppiceError(ProblemCode.CONFLICT, message);
    }
    const why = reason ?? readStopNote(home) ?? `Its home, ${home.dataDir}, may have been deleted.`;
    throw unavailable(`The embedded Coppice has stopped. ${why}`);
  };

  await Promise.race([ready, ended]);
  checkRunning();
  return {
    endpoint: required(endpointOf(home, required(readRecord(home), "the home's record")), 'the endpoint'),
    checkRunning,
    async stop() {
      thread.postMessage('stop');
      await ended;
    },
  };
}
