import { showControls } from '@coppice/markup';
import type { Session } from '@coppice/protocol';

export function titleOf({ title }: Session): string {
  return showControls(title) || 'New session';
}

export function folderName(cwd: string): string {
  return cwd.slice(cwd.lastIndexOf('/') + 1) || cwd;
}
