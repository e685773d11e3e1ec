import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Home } from './home';

/** Whether the user has yet to hear this on the topic. It is then noted as said, if the home can be written to. */
export async function isFirstNotice({ stateDir }: Home, topic: string, text: string): Promise<boolean> {
  const folder = join(stateDir, 'notices');
  if ((await readFile(join(folder, topic), 'utf8').catch(() => undefined)) === text) return false;
  await mkdir(folder, { recursive: true, mode: 0o700 })
    .then(() => writeFile(join(folder, topic), text))
    .catch(() => undefined);
  return true;
}
