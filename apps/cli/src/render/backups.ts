import type { Omission, RestoredFiles, RestoredSessions } from '@coppice/protocol';
import type { Line } from '../screen/screen';
import { plural, shortId } from './words';

const MAX_IDS_SHOWN = 10;

export function omissionNotes(omissions: readonly Omission[]): Line[] {
  return omissions.map(({ path, reason }) => `Not in the backup: ${path} (${reason}).`);
}

export function restoreLines(profile: string, sessions: RestoredSessions, files: RestoredFiles): Line[] {
  const written = files.added.length + files.replaced.length;
  const newIds = Object.entries(sessions.newIds).map(
    ([from, to]) => `${shortId(from)} is now ${shortId(to)}`,
  );
  const there = counted(sessions.present, files.same.length);
  return [
    sessions.added + written + sessions.schedules.length > 0
      ? `Restored ${counted(sessions.added, written) || 'schedules'} into the profile "${profile}".`
      : `Nothing was added to the profile "${profile}".`,
    ...(there ? [`Already there, and left alone: ${there}`] : []),
    ...listed('New ids, since these were taken', some(newIds)),
    ...listed(
      'Interrupted, with their queues held until you continue them',
      some(sessions.interruptedIds.map(shortId)),
    ),
    ...listed('Schedules that now run here, so remove them where they came from', sessions.schedules),
    ...listed('Replaced', files.replaced),
    ...listed("Kept, though the backup's differ (--overwrite replaces them)", files.kept),
    ...listed('Not restored, since a link or a folder is in the way', files.blocked),
  ];
}

function counted(sessions: number, files: number): string {
  return [sessions && plural(sessions, 'session'), files && plural(files, 'file')]
    .filter(Boolean)
    .join(' and ');
}

function listed(heading: string, items: readonly string[]): Line[] {
  return items.length > 0 ? [`${heading}: ${items.join(', ')}`] : [];
}

function some(items: readonly string[]): string[] {
  const more = items.length - MAX_IDS_SHOWN;
  return [...items.slice(0, MAX_IDS_SHOWN), ...(more > 0 ? [`and ${more} more (see --json)`] : [])];
}
