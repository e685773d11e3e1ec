import type { SessionView } from '@coppice/client/browser';
import { showControls } from '@coppice/markup';
import type { FileDiff } from '@coppice/protocol';
import { NO_CHANGES, sizeOfFiles } from '@coppice/thread';
import { plural } from '@coppice/thread/words';
import { type ReactNode, useLayoutEffect, useRef, useState } from 'react';
import { useSearch } from 'wouter';
import { navigate } from 'wouter/use-browser-location';
import { useCanWrite } from '../gateway/sign-in';
import { Problem } from '../ui/notice';
import { CommentsBar } from './comments';
import { FileDiffView } from './file-diff';
import { FileList } from './file-list';
import { Size } from './file-parts';
import { openPutBack, PutBackBar } from './put-back';
import { ReviewBar, ReviewButton } from './review';
import {
  type ChangeList,
  type ChangeScope,
  revisionOf,
  useChangedTurns,
  useChangeList,
  useDiffs,
} from './use-changes';

/** Only so many files' diffs are fetched and drawn at a time. */
const FILES_PER_PAGE = 25;
/** A page's files share these. The rest of a longer diff is a click away. */
const LINES_PER_PAGE = 2500;

export function ChangesView({ view }: { view: SessionView }): ReactNode {
  const { session } = view;
  const search = new URLSearchParams(useSearch());
  const turnEntryId = Number(/^\d{1,15}$/.exec(search.get('turn') ?? '') ?? 0);
  const scope = { sessionId: session.id, turnEntryId, revision: revisionOf(view) };
  const { data: list, error } = useChangeList(scope);
  const canWrite = useCanWrite();
  const hasFiles = list !== undefined && list.files.length > 0;
  return (
    <section className="changes" aria-label="Changes">
      <div className="changes-bar">
        <TurnSelect scope={scope} />
        {hasFiles && <Size size={sizeOfFiles(list.files)} />}
        {hasFiles && canWrite && <ReviewButton sessionId={session.id} turnEntryId={turnEntryId} />}
      </div>
      {hasFiles ? (
        <Files key={turnEntryId} scope={scope} list={list} />
      ) : (
        <div className="blank">
          <Problem error={error} />
          {list && <p>{NO_CHANGES}</p>}
          {!list && !error && <p>Reading the changes…</p>}
        </div>
      )}
      {canWrite && (
        <div className="changes-foot">
          <ReviewBar session={session} />
          <PutBackBar sessionId={session.id} />
          <CommentsBar session={session} />
        </div>
      )}
    </section>
  );
}

function TurnSelect({ scope }: { scope: ChangeScope }): ReactNode {
  const { sessionId, turnEntryId } = scope;
  const turns = useChangedTurns(scope).data ?? [];
  // The URL may name any entry of the turn.
  const shownId =
    turnEntryId && (turns.find(({ entryId }) => entryId <= turnEntryId)?.entryId ?? turnEntryId);
  return (
    <select
      aria-label="Turn"
      value={shownId}
      onChange={({ target: { value } }) =>
        navigate(`/sessions/${sessionId}/changes${value === '0' ? '' : `?turn=${value}`}`)
      }
    >
      <option value={0}>The whole session</option>
      {turns.map(({ entryId, prompt, files }) => (
        <option key={entryId} value={entryId}>
          {showControls(prompt)} ({plural(files, 'file')})
        </option>
      ))}
      {shownId !== 0 && turns.every(({ entryId }) => entryId !== shownId) && (
        <option value={shownId}>The turn of entry {shownId}</option>
      )}
    </select>
  );
}

function Files({ scope, list }: { scope: ChangeScope; list: ChangeList }): ReactNode {
  const { files, startEntryId } = list;
  // An object, so that choosing the same file again scrolls to it again.
  const [chosen, setChosen] = useState({ path: '' });
  const index = indexNear(files, chosen.path);
  const start = index - (index % FILES_PER_PAGE);
  const page = files.slice(start, start + FILES_PER_PAGE);
  const { data: diffs, error } = useDiffs(
    scope,
    page.map(({ path }) => path),
  );
  const diffOf = (wanted: string): string | undefined => diffs?.find(({ path }) => path === wanted)?.diff;

  const scroller = useRef<HTMLDivElement>(null);
  const isLoaded = diffOf(chosen.path) !== undefined;
  useLayoutEffect(() => {
    const section = [...(scroller.current?.querySelectorAll<HTMLElement>('.file-diff') ?? [])].find(
      ({ dataset }) => dataset.path === chosen.path,
    );
    section?.scrollIntoView();
    section?.focus({ preventScroll: true });
  }, [chosen, isLoaded]);

  const pageButton = (first: FileDiff | undefined, label: string): ReactNode =>
    first && <button onClick={() => setChosen({ path: first.path })}>{label}</button>;
  return (
    <div className="changes-body">
      <FileList files={files} chosenPath={chosen.path} onChoose={(path) => setChosen({ path })} />
      <div ref={scroller} className="diffs" role="region" aria-label="Diffs" tabIndex={0}>
        <Problem error={error} />
        {page.map((file) => (
          <FileDiffView
            key={file.path}
            sessionId={scope.sessionId}
            file={file}
            diff={diffOf(file.path)}
            firstLines={Math.ceil(LINES_PER_PAGE / Math.max(page.length, 3))}
            onPutBack={() => openPutBack(scope, startEntryId, file)}
          />
        ))}
        {files.length > FILES_PER_PAGE && (
          <div className="choices pager">
            {pageButton(files[start - FILES_PER_PAGE], 'Previous files')}
            <span className="hint">
              Files {start + 1} to {start + page.length} of {files.length}
            </span>
            {pageButton(files[start + FILES_PER_PAGE], 'Next files')}
          </div>
        )}
      </div>
    </div>
  );
}

/** A file that was put back is no longer listed, and the reader stays where it was. */
function indexNear(files: readonly FileDiff[], wanted: string): number {
  const index = files.findIndex(({ path }) => path === wanted);
  return index >= 0
    ? index
    : Math.max(
        files.findLastIndex(({ path }) => path < wanted),
        0,
      );
}
