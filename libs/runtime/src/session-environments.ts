export type Environment = Readonly<Record<string, string | undefined>>;

const MAX_SESSIONS = 2000;

/**
 * The environments that local clients sent with their inputs, in memory only. The gateway writes and the
 * runner reads, so it takes effect only where one process gives both the same instance.
 */
export class SessionEnvironments {
  private readonly bySession = new Map<string, Environment>();

  remember(sessionId: string, environment: Environment): void {
    this.bySession.delete(sessionId);
    this.bySession.set(sessionId, environment);
    if (this.bySession.size > MAX_SESSIONS) this.bySession.delete(this.bySession.keys().next().value ?? '');
  }

  forget(sessionId: string): void {
    this.bySession.delete(sessionId);
  }

  lookup(sessionId: string): Environment | undefined {
    return this.bySession.get(sessionId);
  }
}
