/** Lines up one process's changes to each session, so that only another store's can make one start over. */
export class SessionTurns {
  private readonly lastInLine = new Map<string, Promise<unknown>>();

  take<Result>(sessionId: string, work: () => Promise<Result>): Promise<Result> {
    const result = (this.lastInLine.get(sessionId) ?? Promise.resolve()).then(work);
    const done: Promise<unknown> = result
      .catch(() => undefined)
      .then(() => this.lastInLine.get(sessionId) === done && this.lastInLine.delete(sessionId));
    this.lastInLine.set(sessionId, done);
    return result;
  }
}
