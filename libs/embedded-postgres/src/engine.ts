import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { takeThread } from './thread';
import type { Report, Request } from './worker/messages';

/** PGlite, in a thread of its own so that a query holds up nothing else. */
export interface Engine {
  /** Settles when the thread has ended: with the cause, unless it was closed. */
  readonly ended: Promise<CoppiceError | undefined>;
  /** Replaces the connection before it. */
  connect(): MessagePort;
  close(): Promise<CoppiceError | undefined>;
}

// The first is Node's wording, and the others are those of PGlite's C library.
const DISK_FULL = /ENOSPC|EDQUOT|no space left|quota exceeded/i;

export async function startEngine(dataDir: string): Promise<Engine> {
  const { worker, exited } = takeThread();
  const ask = (request: Request, ...ports: MessagePort[]): void => worker.postMessage(request, ports);

  let failure: CoppiceError | undefined = explainFailure(dataDir, 'its thread ended');
  const ended = exited.then((thrown) => (thrown ? explainFailure(dataDir, thrown) : failure));
  ask({ kind: 'open', dataDir });
  await new Promise<void>((resolve, reject) => {
    worker.on('message', (report: Report) => {
      if (report.kind === 'ready') resolve();
      else failure = report.kind === 'fatal' ? explainFailure(dataDir, report.reason) : undefined;
    });
    void ended.then(reject);
  });

  return {
    ended,
    connect() {
      const { port1, port2 } = new MessageChannel();
      ask({ kind: 'connect', port: port2 }, port2);
      return port1;
    },
    close() {
      ask({ kind: 'close' });
      return ended;
    },
  };
}

export function explainFailure(dataDir: string, cause: unknown): CoppiceError {
  if (cause instanceof CoppiceError) return cause;
  const reason = describeError(cause);
  if (DISK_FULL.test(reason)) {
    const message = `The disk that holds ${dataDir} is full, so the database has stopped. All that was acknowledged is safe. Free some space, then try again.`;
    return new CoppiceError(ProblemCode.STORAGE_FULL, message, { cause });
  }
  return new CoppiceError(ProblemCode.UNAVAILABLE, `The database in ${dataDir} has stopped: ${reason}`, {
    cause,
  });
}
