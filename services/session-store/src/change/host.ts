import { type Bus, connectHost, type HostClient } from '@coppice/bus';
import type { Home } from '@coppice/profile/home';
import type { Run, Session } from '@coppice/protocol';

/** What the store tells the workspace host. Any of it may be lost, which the sweeps repair. */
export class HostNotices {
  readonly client: HostClient;
  #isOnline: Promise<boolean> | undefined;

  constructor(bus: Bus) {
    this.client = connectHost(bus);
  }

  /** Callers at the same moment share one question. */
  isOnline(): Promise<boolean> {
    this.#isOnline ??= this.client
      .getHostStatus({})
      .then(Boolean, () => false)
      .finally(() => (this.#isOnline = undefined));
    return this.#isOnline;
  }

  stopRun({ sessionId, id: runId, startedAt }: Run): void {
    this.client.stopRunWork({ run: { sessionId, runId, startedAt } }).catch(() => undefined);
  }

  commitWorktree({ cwd, profile, worktree, project }: Session, home: Home): void {
    const request = {
      project: { cwd, profile, worktree, project, home },
      message: 'Work of an unfinished turn',
    };
    this.client.commitWorktree(request).catch(() => undefined);
  }

  endSession(sessionId: string): void {
    this.client.endSessionWork({ sessionId }).catch(() => undefined);
  }
}
