/** Whether a path names something that is rebuilt or short-lived, which a backup drops without a word. */
export function isDerived(path: string): boolean {
  return /^(sessions|\.restore-[^/]*|[^/]*\.yml\.lock)(\/|$)/i.test(path);
}

/** Why a path is in no backup, where its name alone says that it may hold a secret. */
export function secretByName(path: string): string | undefined {
  if (/^(keys|logins?|tokens?|credentials?|secrets?|auth)([./]|$)/i.test(path) || /keys\.yml/i.test(path))
    return 'keys and logins are never backed up';
  if (/(^|\/)\.env(rc)?([./]|$)/i.test(path)) return 'it may hold keys';
  if (/(^|\/)\.git(\/|$)/i.test(path)) return "a repository's history may hold keys";
  if (path !== 'config.yml' && /^[^/]*config\.yml/i.test(path)) return 'a copy of config.yml may hold keys';
  return undefined;
}

export function holdsPrivateKey(start: Buffer): boolean {
  return /-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----\r?\n/.test(start.toString('latin1'));
}
