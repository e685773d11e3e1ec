import {
  type CommandTarget,
  createSession,
  type GatewayLink,
  hostAt,
  LiveSession,
  newId,
  type SessionHandle,
  type SessionView,
} from '@coppice/client';
import {
  type Event,
  hasProblem,
  NewSession,
  ProblemCode,
  QueueModes,
  required,
  type Run,
  type Session,
  SettingsChange,
  type WorktreeOptions,
} from '@coppice/protocol';
import { chosenTools, projectOfSession } from '@coppice/thread';

export type SessionChange =
  /** Another session is shown, or a new one that isn't stored yet. */
  | { readonly kind: 'switched' }
  /** The new session has been stored. */
  | { readonly kind: 'stored' }
  | { readonly kind: 'changed'; readonly event?: Event | undefined }
  | { readonly kind: 'lost'; readonly error: unknown };

/** The run that the change is about, if it is about one. */
export function changedRun(change: SessionChange): Run | undefined {
  const happened = change.kind === 'changed' ? change.event?.change : undefined;
  return happened?.$case === 'run' ? happened.run : undefined;
}

/** The session on the screen, or the settings of the one that the first prompt will make. */
export class CurrentSession implements CommandTarget {
  offerWorktree: (() => Promise<WorktreeOptions | undefined>) | undefined;
  readonly #link: GatewayLink;
  readonly #listeners = new Set<(change: SessionChange) => void>();
  readonly #launched: NewSession;
  #live: LiveSession | undefined;
  #upcoming: NewSession;
  #upcomingId = newId();
  #storing: Promise<SessionHandle> | undefined;

  constructor(link: GatewayLink, upcoming: NewSession) {
    this.#link = link;
    this.#launched = upcoming;
    this.#upcoming = upcoming;
  }

  /** Undefined until the session is stored. */
  get view(): SessionView | undefined {
    return this.#live?.view;
  }

  get session(): Session | undefined {
    return this.#live?.view.session;
  }

  /** Undefined until it is stored. */
  get id(): string | undefined {
    return this.session?.id;
  }

  /** The session's id, or the one that it will be stored under. */
  get lastingId(): string {
    return this.id ?? this.#upcomingId;
  }

  get handle(): SessionHandle | undefined {
    return this.#live?.handle;
  }

  get selection(): CommandTarget['selection'] {
    if (this.session) return this.session.selection;
    const { model, effort, planning, toolChoice } = this.#upcoming.settings ?? {};
    return { model, effort, planning, tools: chosenTools(toolChoice) };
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

  get host(): string {
    return (this.session ?? this.#upcoming).host;
  }

  /** Its directory, unless that is on another host. This machine may then have other files at the same path. */
  get localCwd(): string | undefined {
    return hostAt(this.#link, this) === this.#link.hostName ? this.cwd : undefined;
  }

  /** Where a new session begins: in this one's project, unless that is on another host than the launch's. */
  get nextPlace(): Pick<NewSession, 'cwd' | 'host'> {
    const { cwd, host } = this.#launched;
    const isSameHost = hostAt(this.#link, this) === hostAt(this.#link, this.#launched);
    return { host, cwd: isSameHost ? this.project : cwd };
  }

  /** Its directory, or the one that its worktree began in. */
  get project(): string {
    return this.session ? projectOfSession(this.session) : this.#upcoming.cwd;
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
    if (known && this.session?.id === known.id) await this.#live?.reach(known.cursor);
  }

  /** Switches to a stored session, of any profile. */
  async open(sessionId: string): Promise<void> {
    this.#show(await LiveSession.open(this.#link, sessionId), { kind: 'switched' });
  }

  /**
   * Switches to a session that isn't stored yet: in this profile and at `nextPlace`, unless told otherwise. The launch's
   * flags for the model, the approval mode and the tools still apply.
   */
  begin({
    profile = this.profile,
    role,
    worktree,
  }: { profile?: string; role?: string; worktree?: WorktreeOptions | undefined } = {}): void {
    const { model, effort, approvalMode, toolChoice, codexAccount } = this.#launched.settings ?? {};
    // A login belongs to one profile.
    const login = profile === this.#launched.profile && { codexAccount };
    const settings = { model, effort, approvalMode, toolChoice, ...login };
    this.#upcoming = NewSession.create({ profile, ...this.nextPlace, role, settings, worktree });
    this.#show(undefined, { kind: 'switched' });
  }

  /** Changes the session's settings, or those that a new one will be stored with. */
  async configure(change: Partial<SettingsChange>): Promise<void> {
    const handle = await this.#settled();
    if (handle) return this.caughtUp(await handle.configure(change));
    const settings = SettingsChange.create({ ...this.#upcoming.settings, ...change });
    this.#upcoming = { ...this.#upcoming, settings };
    this.#emit({ kind: 'changed' });
  }

  /** Changes the session's queue modes, or those that a new one will be stored with. */
  async setQueueModes(modes: Partial<QueueModes>): Promise<void> {
    const handle = await this.#settled();
    if (handle) return void (await handle.queue.setModes(modes));
    const queueModes = QueueModes.create({ ...this.#upcoming.queueModes, ...modes });
    this.#upcoming = { ...this.#upcoming, queueModes };
  }

  /**
   * The session, which is stored now if it wasn't yet, and then with `settings`: if they are refused, it isn't.
   * With no provider, it gets the demo model.
   */
  async ensureStored(
    settings: Partial<SettingsChange> = {},
    worktree = this.#upcoming.worktree,
  ): Promise<SessionHandle> {
    return (
      this.handle ??
      (this.#storing ??= this.#store(settings, worktree).finally(() => (this.#storing = undefined)))
    );
  }

  /** As `ensureStored`, but a new session that has no worktree may be offered one. */
  async readyForPrompt(): Promise<SessionHandle> {
    const isOpen = !(await this.#settled()) && !this.#upcoming.worktree;
    return this.ensureStored({}, isOpen ? await this.offerWorktree?.() : undefined);
  }

  /** Checks its worktree out, if it has one that isn't there yet, or has gone. */
  async openWorktree(): Promise<void> {
    if (!(this.session ?? this.#upcoming).worktree) return;
    // Naming the directory that it has moves nothing.
    await (await this.ensureStored()).move(this.cwd);
  }

  close(): void {
    this.#live?.close();
  }

  /** Waits until a session that is being stored has been, since a change made meanwhile would be lost. */
  async #settled(): Promise<SessionHandle | undefined> {
    // Whoever is storing it reports a failure.
    await this.#storing?.catch(() => undefined);
    return this.handle;
  }

  async #store(
    change: Partial<SettingsChange>,
    worktree: WorktreeOptions | undefined,
  ): Promise<SessionHandle> {
    const link = this.#link;
    const sessionId = this.#upcomingId;
    const create = (session: NewSession): Promise<unknown> => createSession(link, session, sessionId);
    const settings = SettingsChange.create({ ...this.#upcoming.settings, ...change });
    const wanted = { ...this.#upcoming, settings, worktree };
    await create(wanted).catch((error: unknown) => {
      if (!hasProblem(error, ProblemCode.NO_MODEL) || wanted.settings?.model) throw error;
      return create({ ...wanted, settings: SettingsChange.create({ ...wanted.settings, model: 'demo' }) });
    });
    this.#show(await LiveSession.open(link, sessionId), { kind: 'stored' });
    return required(this.handle, 'the handle');
  }

  #show(live: LiveSession | undefined, change: SessionChange): void {
    this.#live?.close();
    this.#upcomingId = newId();
    this.#live = live;
    live?.subscribe((_view, event) => live === this.#live && this.#emit({ kind: 'changed', event }));
    live?.ended.catch((error: unknown) => live === this.#live && this.#emit({ kind: 'lost', error }));
    this.#emit(change);
  }

  #emit(change: SessionChange): void {
    for (const listener of this.#listeners) listener(change);
  }
}
