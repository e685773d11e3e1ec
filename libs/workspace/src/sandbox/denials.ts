const MAX_NOTES = 12;
const MAX_QUOTED_CHARACTERS = 200;
/** A message may begin in one piece of output and end in the next. */
const OVERLAP_CHARACTERS = 300;

const UNSANDBOXED_ADVICE =
  'If the task needs this, call bash again with unsandboxed: true and a reason, which asks the user.';

const WRITE_RULE =
  "The sandbox lets commands write only in the session's directory and the temporary folder, and not to .git or to files that run by themselves.";

/** The kernel tells only the program what it refused, so these are known by what programs print. */
const DENIAL_PATTERNS: readonly { readonly pattern: RegExp; readonly rule: string }[] = [
  {
    pattern: /Read-only file system|\bEROFS\b|(?:resource busy|\bEBUSY\b|Operation not permitted)/i,
    rule: WRITE_RULE,
  },
  {
    pattern:
      /Network is unreachable|\bENETUNREACH\b|\bEAI_AGAIN\b|Temporary failure in name resolution|Could not resolve host/i,
    rule: 'The sandbox has no network but through the proxy in HTTPS_PROXY, which this program may not use.',
  },
  {
    pattern: /Connection refused|\bECONNREFUSED\b|Couldn't connect to server|docker\.sock|Docker daemon/i,
    rule: "In the sandbox, localhost has only this session's servers, and the machine's sockets can't be reached.",
  },
];

/** Tells the model, and the user who reads the result, what the sandbox kept one command from doing. */
export class Denials {
  readonly #write: (text: string) => void;
  readonly #isLive: boolean;
  readonly #noted = new Set<string>();
  readonly #unwritten: string[] = [];
  readonly #hidden: Map<string, RegExp>;
  readonly #programPaths: readonly string[];
  readonly #seen = new Set<string>();
  #overlap = '';
  #isInLine = false;
  #advisesUnsandboxed = false;

  /** A job's notes are live. Those of any other command follow its output, where no cut loses them. */
  constructor(
    write: (text: string) => void,
    isLive: boolean,
    hiddenPaths: readonly string[],
    programPaths: readonly string[] = [],
  ) {
    this.#programPaths = programPaths;
    this.#write = write;
    this.#isLive = isLive;
    this.#hidden = new Map(
      hiddenPaths.map((path) => [path, /denied|not permitted|No such file|EACCES|ENOENT/i]),
    );
  }

  /** A note on a connection doesn't advise `unsandboxed`: the user has decided, or the note has better advice. */
  add(note: string, { advisesUnsandboxed = true } = {}): void {
    if (this.#noted.has(note) || this.#noted.size >= MAX_NOTES) return;
    this.#advisesUnsandboxed ||= advisesUnsandboxed;
    this.#noted.add(note);
    this.#unwritten.push(note);
    if (this.#isLive) this.#flush();
  }

  addHidden(path: string): void {
    this.add(
      `The sandbox hides ${path.slice(0, MAX_QUOTED_CHARACTERS)}, as it does Coppice's home, stores of credentials, and what a deny rule covers.`,
    );
  }

  /** Takes the command's output as it comes. */
  read(chunk: Buffer): void {
    const text = this.#overlap + chunk.toString();
    this.#overlap = text.slice(-OVERLAP_CHARACTERS);
    this.#isInLine = !text.endsWith('\n');
    for (const { pattern, rule } of DENIAL_PATTERNS)
      if (!this.#seen.has(rule) && pattern.test(text)) this.#seen.add(rule);
    for (const [path, failure] of this.#hidden)
      if (text.includes(path) && failure.test(text)) this.addHidden(path);
  }

  /** A command that succeeded may only have quoted such a message, unless it says that it couldn't write. */
  finish(hasFailed: boolean): void {
    for (const { rule } of hasFailed ? DENIAL_PATTERNS : DENIAL_PATTERNS.slice(0, 1))
      if (this.#seen.has(rule)) this.add(rule);
    if (this.#seen.has(WRITE_RULE) && this.#programPaths.length > 0)
      this.add(
        `Coppice itself runs from ${this.#programPaths.join(', ')}, so the sandbox keeps that read-only.`,
      );
    this.#flush();
  }

  #flush(): void {
    const notes = this.#unwritten.splice(0);
    if (notes.length === 0) return;
    if (this.#advisesUnsandboxed) notes.push(UNSANDBOXED_ADVICE);
    this.#write(`${this.#isInLine ? '\n' : ''}[${notes.join(' ')}]\n`);
    this.#isInLine = this.#advisesUnsandboxed = false;
  }
}
