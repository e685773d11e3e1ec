export interface Finding {
  readonly name: string;
  /** A problem keeps Coppice from working, or exposes a secret. */
  readonly status: 'ok' | 'warning' | 'problem';
  readonly message: string;
  /** What to do, unless the message says so itself. */
  readonly advice: string | null;
}

export function ok(name: string, message: string): Finding {
  return { name, status: 'ok', message, advice: null };
}

export function warning(name: string, message: string, advice: string | null): Finding {
  return { name, status: 'warning', message, advice };
}

export function problem(name: string, message: string, advice: string | null): Finding {
  return { name, status: 'problem', message, advice };
}
