import { randomUUID } from 'node:crypto';
import { type GatewayLink, LiveSession, type SessionView } from '@coppice/client';
import {
  type Event,
  hasProblem,
  NewSession,
  ProblemCode,
  required,
  type Session,
  SettingsChange,
} from '@coppice/protocol';

export type SessionChange =
  /** Another session is shown, or one that is still to come. */
  | { readonly kind: 'switched' }
  /** The session to come has been stored. */
  | { readonly kind: 'stored' }
  | { readonly kind: 'changed'; readonly event?: Event | undefined }
  | { readonly kind: 'lost'; readonly error: unknown };

/** The session on the screen, or the settings of the one that the first prompt will make. */
export class CurrentSession {
  readonly #listeners = new Set<(change: SessionChange) => void>();
  #live: LiveSession | undefined;
  #upcoming: NewSession;
  #storing: Promise<Session> | undefined;

  constructor(
    private readonly link: GatewayLink,
    upcoming: NewSession,
  ) {
    this.#upcoming = upcoming;
  }

  /** Undefined until the session is stored. */
  get view(): SessionView | undefined {
    return this.#live?.view;
  }

  get session(): Session | undefined {
    return this.#live?.view.session;
  }

  get live(): LiveSession | undefined {
    return this.#live;
  }

  /** What the next new session is made with. */
  get upcoming(): NewSession {
    return this.#upcoming;
  }

  get profile(): string {
    return (this.session ?? this.#upcoming).profile;
  }

  get cwd(): string {
    return (this.session ?? this.#upcoming).cwd;
  }

  get isBusy(): boolean {
    return this.session?.activeRun !== undefined;
  }

  /** Returns what ends the subscription. */
  subscribe(listener: (change: SessionChange) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Resolves once the view is as new as a response's session, or no longer follows that session. */
  async caughtUp(known: Session | undefined): Promise<void> {
    const live = this.#live;
    if (!known || live?.view.session.id !== known.id || live.view.session.cursor >= known.cursor) return;
    let unsubscribe: (() => void) | undefined;
    await new Promise<void>((resolve) => {
      unsubscribe = live.subscribe(({ session }) => session.cursor >= known.cursor && resolve());
      live.ended.then(resolve, () => resolve());
    });
    unsubscribe?.();
  }

  /** Switches to a stored session, of any profile. */
  async open(sessionId: string): Promise<void> {
    this.#show(await LiveSession.open(this.link, sessionId), { kind: 'switched' });
  }

  /** Switches to a session that isn't stored yet: in this profile and directory, unless told otherwise. */
  begin(wanted: Partial<NewSession> = {}): void {
    this.#upcoming = NewSession.create({ profile: this.profile, cwd: this.cwd, ...wanted });
    this.#show(undefined, { kind: 'switched' });
  }

  /** Changes the session's settings, or those of the one to come. */
  async configure(change: Partial<SettingsChange>): Promise<void> {
    const { link, session } = this;
    if (session) {
      const request = { sessionId: session.id, settings: change };
      await link.call(({ sessions }) =>
        sessions.configureSession({ ...request, environment: link.environment }),
      );
      return;
    }
    const settings = SettingsChange.create({ ...this.#upcoming.settings, ...change });
    this.#upcoming = { ...this.#upcoming, settings };
    this.#tell({ kind: 'changed' });
  }

  /** The session, which is stored now if it wasn't yet. With no provider, it gets the demo model. */
  async stored(): Promise<Session> {
    return this.session ?? (this.#storing ??= this.#store().finally(() => (this.#storing = undefined)));
  }

  close(): void {
    this.#live?.close();
  }

  async #store(): Promise<Session> {
    const { link } = this;
    const sessionId = randomUUID();
    const create = (session: NewSession): Promise<unknown> =>
      link.call(({ sessions }) =>
        sessions.createSession({ sessionId, session, environment: link.environment }),
      );
    const wanted = this.#upcoming;
    await create(wanted).catch((error: unknown) => {
      if (!hasProblem(error, ProblemCode.NO_MODEL) || wanted.settings?.model) throw error;
      return create({ ...wanted, settings: SettingsChange.create({ ...wanted.settings, model: 'demo' }) });
    });
    this.#show(await LiveSession.open(link, sessionId), { kind: 'stored' });
    return required(this.session, 'session');
  }

  #show(live: LiveSession | undefined, change: SessionChange): void {
    this.#live?.close();
    this.#live = live;
    live?.subscribe((_view, event) => live === this.#live && this.#tell({ kind: 'changed', event }));
    live?.ended.catch((error: unknown) => live === this.#live && this.#tell({ kind: 'lost', error }));
    this.#tell(change);
  }

  #tell(change: SessionChange): void {
    for (const listener of this.#listeners) listener(change);
  }
}
