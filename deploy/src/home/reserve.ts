import { fillReserve } from '@coppice/profile/disk-reserve';
import type { Home } from '@coppice/profile/home';
import type { Lifetime } from '../lifetime';

const RESERVE_CHECK_MS = 60_000;

/** For a process whose database is in the home. It sets room aside, and again whenever that has been used. */
export async function keepReserve(home: Home, lifetime: Lifetime): Promise<void> {
  const fill = (): Promise<void> =>
    fillReserve(home).catch((err: unknown) =>
      lifetime.log.warn({ err }, 'No room was set aside on the disk'),
    );
  const timer = setInterval(() => void fill(), RESERVE_CHECK_MS);
  lifetime.onStop('the reserve', () => clearInterval(timer));
  await fill();
}

export function usingReserveText({ dataDir }: Home): string {
  return `The disk that holds ${dataDir} is full, and Coppice is using the little room that it had set aside. Free some space now.`;
}
