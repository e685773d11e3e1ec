import type { GcReport, SweepReport } from '@coppice/protocol';
import { plural, size } from '@coppice/thread/words';
import type { ReactNode } from 'react';
import { link } from '../gateway/link';
import { queries, useRead } from '../gateway/requests';
import { Dialog, openDialog } from '../ui/dialog';
import { PathList } from '../ui/path-list';
import { Figures, Panel, REFRESH_MS } from './panel';

const REPORT_FRESH_MS = 5 * 60_000;

export function StoragePanel(): ReactNode {
  const { data, error } = useRead(
    ['storage'],
    (signal) => link.call(({ operations }) => operations.getStorage({}), signal),
    {
      refetchInterval: 6 * REFRESH_MS,
    },
  );
  return (
    <Panel title="Storage" error={error}>
      {data && (
        <Figures
          rows={{
            History: size(data.historyBytes),
            'Attachments and long output': size(data.blobBytes),
            'Search index': size(data.searchBytes),
            'The whole database': size(data.databaseBytes),
          }}
        />
      )}
    </Panel>
  );
}

export function GcPanel(): ReactNode {
  const gc = useRead(['gc'], (signal) => link.call(({ admin }) => admin.runGc({ apply: false }), signal), {
    staleTime: REPORT_FRESH_MS,
  });
  const report = gc.data?.report;

  async function apply(): Promise<void> {
    queries.setQueryData(['gc'], await link.call(({ admin }) => admin.runGc({ apply: true })));
    await queries.invalidateQueries({ queryKey: ['storage'] });
  }
  const confirm = (): void =>
    openDialog(
      <Dialog title="Clean up" verb="Clean up" onSubmit={apply}>
        <p>
          gc deletes what no session uses, removes unused worktrees, and archives cold sessions. An archived
          session can still be opened.
        </p>
      </Dialog>,
    );

  const controls = (
    <div className="choices">
      <button aria-busy={gc.isFetching} onClick={() => void gc.refetch()}>
        Dry run
      </button>
      <button onClick={confirm}>Clean up</button>
    </div>
  );
  return (
    <Panel title="gc" error={gc.error ?? report?.archive?.errors.join('\n')} controls={controls}>
      {report && (
        <>
          <Figures rows={figuresOf(report)} />
          <PathList
            tone="hint"
            heading={report.apply ? 'Removed, but for their branches:' : 'To remove, but for their branches:'}
            items={report.worktrees?.removed.map((path) => ({ path })) ?? []}
          />
          <PathList
            tone="hint"
            heading="Worktrees that stay:"
            items={report.worktrees?.kept.map((path) => ({ path })) ?? []}
          />
          <p className="hint">
            {report.apply ? 'Cleaned up' : 'A dry run'} at {new Date(gc.dataUpdatedAt).toLocaleTimeString()}.
            It leaves what was written in the last {plural(report.writeGraceMinutes, 'minute')}.
          </p>
        </>
      )}
    </Panel>
  );
}

function figuresOf({ apply, entries, blobs, archive, worktrees, wal }: GcReport): Record<string, string> {
  const swept = (sweep?: SweepReport): string =>
    `${sweep?.wouldDelete ?? 0} (${size(sweep?.bytes ?? 0)})${apply ? `, ${sweep?.deleted ?? 0} deleted` : ''}`;
  const archived = apply ? `, ${archive?.archived ?? 0} archived` : '';
  return {
    'Unused entries': swept(entries),
    'Unused blobs': swept(blobs),
    'Cold sessions': `${archive?.wouldArchive ?? 0} of ${archive?.scanned ?? 0}${archived}`,
    'Unused worktrees': `${worktrees?.removed.length ?? 0} ${apply ? 'removed' : 'to remove'}`,
    'Log since the checkpoint': size(wal?.walBytes ?? 0) + (wal?.checkpointed ? ', checkpointed' : ''),
  };
}
