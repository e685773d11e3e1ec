import { Cell } from './cell';

const cells = new Map<string, StoredCell<unknown>>();

class StoredCell<Value> extends Cell<Value> {
  readonly #key: string;

  constructor(
    key: string,
    readonly blank: Value,
  ) {
    super(blank);
    this.#key = key;
    this.load();
  }

  override set(value: Value): void {
    super.set(value);
    try {
      if (value === this.blank) localStorage.removeItem(this.#key);
      else localStorage.setItem(this.#key, JSON.stringify(value));
    } catch (error) {
      console.warn(`${this.#key} won't outlast this page`, error);
    }
  }

  load(): void {
    try {
      super.set((JSON.parse(localStorage.getItem(this.#key) ?? 'null') as Value | null) ?? this.blank);
    } catch (error) {
      console.warn(`${this.#key} can't be read`, error);
    }
  }
}

addEventListener('storage', ({ key }) => cells.get(key ?? '')?.load());

/** A cell that outlasts a reload, and that all tabs share. Setting it to `blank` frees its room. */
export function stored<Value>(key: string, blank: Value): Cell<Value> {
  if (!cells.has(key)) cells.set(key, new StoredCell(key, blank));
  return cells.get(key) as Cell<Value>;
}

/** Blanks each cell whose key begins so, also those that only another tab has read. */
function forgetStored(keyStart: string): void {
  for (const [key, cell] of cells) if (key.startsWith(keyStart)) cell.set(cell.blank);
  try {
    for (const key of Object.keys(localStorage)) if (key.startsWith(keyStart)) localStorage.removeItem(key);
  } catch (error) {
    console.warn("The browser's storage can't be read", error);
  }
}

const KINDS = [
  'draft',
  'sending',
  'edit',
  'answer',
  'jump',
  'returned',
  'unattended',
  'comments',
  'reviewer',
  'findings',
  'put-back',
] as const;

/** The name of the token that wrote what is kept, and empty after a sign-out. */
const draftOwner = stored<string | undefined>('writer', undefined);

/** What a person wrote in a session and the gateway doesn't have. It outlasts a reload, but not a sign-out. */
export function unsent<Value>(kind: (typeof KINDS)[number], sessionId: string, blank: Value): Cell<Value> {
  return stored(`${kind} ${sessionId}`, blank);
}

/** With no session, that of all. */
export function forgetUnsent(sessionId = ''): void {
  for (const kind of KINDS) forgetStored(`${kind} ${sessionId}`);
}

/** Clears the unsent text when another token signs in. */
export function setDraftOwner(tokenName: string): void {
  if (tokenName === '' || (draftOwner.get() ?? tokenName) !== tokenName) forgetUnsent();
  draftOwner.set(tokenName);
}
