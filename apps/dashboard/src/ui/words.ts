import { showControls } from '@coppice/markup';
import type { Session } from '@coppice/protocol';

export function titleOf({ title }: Session): string {
  return showControls(title) || 'New session';
}

export function folderName(cwd: string): string {
  return cwd.slice(cwd.lastIndexOf('/') + 1) || cwd;
}

/** Empty unless the session is an attempt. */
export function attemptName({ id, attempt }: Session): string {
  return attempt ? `Attempt ${attempt.sessionIds.indexOf(id) + 1}` : '';
}

export function withoutColours(output: string): string {
  return output.replace(/\u001b\[[\d;]*m/g, '');
}
