import { fork } from 'node:child_process';
import { once } from 'node:events';
import { required } from '@coppice/protocol';
import { startInstantModel } from './product';

export interface ModelProcess {
  readonly baseUrl: string;
  readonly pid: number;
}

/** The instant model in a process of its own, where it takes no time from a peer that runs in the benchmark's. */
export async function withModelProcess<Result>(
  work: (model: ModelProcess) => Promise<Result>,
): Promise<Result> {
  const child = fork(import.meta.filename);
  try {
    const [baseUrl] = (await once(child, 'message')) as [string];
    return await work({ baseUrl, pid: required(child.pid, "the model's pid") });
  } finally {
    child.disconnect();
  }
}

if (process.argv[1] === import.meta.filename) {
  process.on('disconnect', () => process.exit());
  process.send?.((await startInstantModel()).baseUrl);
}
