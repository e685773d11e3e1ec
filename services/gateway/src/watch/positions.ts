import { setTimeout as sleep } from 'node:timers/promises';
import type { SessionPosition } from '@coppice/protocol';
import type { StoreClients } from '../store-clients';

const GATHER_MS = 50;
const MAX_SESSIONS_A_CALL = 200;

interface Question {
  readonly sessionIds: Set<string>;
  readonly answer: Promise<Map<string, SessionPosition>>;
}

/** At each heartbeat a watcher asks how far its session has come. Those who ask together share one query. */
export class Positions {
  #gathering: Question | undefined;
  readonly #store: StoreClients['store'];

  constructor(store: StoreClients['store']) {
    this.#store = store;
  }

  /** Undefined if the session is gone, or the store doesn't answer. */
  async of(sessionId: string): Promise<SessionPosition | undefined> {
    if (!this.#gathering || this.#gathering.sessionIds.size >= MAX_SESSIONS_A_CALL) {
      const sessionIds = new Set<string>();
      this.#gathering = { sessionIds, answer: this.#askSoon(sessionIds) };
    }
    const { sessionIds, answer } = this.#gathering;
    sessionIds.add(sessionId);
    return (await answer).get(sessionId);
  }

  async #askSoon(sessionIds: Set<string>): Promise<Map<string, SessionPosition>> {
    await sleep(GATHER_MS);
    if (this.#gathering?.sessionIds === sessionIds) this.#gathering = undefined;
    const response = await this.#store.readPositions({ sessionIds: [...sessionIds] }).catch(() => undefined);
    return new Map(response?.positions.map((position) => [position.sessionId, position]));
  }
}
