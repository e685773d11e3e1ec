/** The name and the arguments in `/name arguments`. A path such as `/etc/hosts` is no command. */
export function parseSlashCommand(text: string): { name: string; typed: string } | undefined {
  const [written, name] = /^\/([\p{L}\p{N}\p{M}_.:-]{1,128})(?!\S)/u.exec(text) ?? [];
  return written && name ? { name, typed: text.slice(written.length).trim() } : undefined;
}
