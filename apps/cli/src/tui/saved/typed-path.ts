import { homedir } from 'node:os';

/** A path after a slash command, where no shell has taken its quotes off or expanded its `~`. */
export function typedPath(text: string): string {
  return text.replace(/^(["'])(.*)\1$/, '$2').replace(/^~(?=\/|$)/, () => homedir());
}
