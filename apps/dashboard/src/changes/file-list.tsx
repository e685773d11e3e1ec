import { showControls } from '@coppice/markup';
import type { FileDiff } from '@coppice/protocol';
import { Info } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { moveFocus } from '../ui/move-focus';
import { ActionMark, LineCounts } from './file-parts';

const ROWS_AT_ONCE = 200;
const MIN_FILES_FOR_FILTER = 10;

interface FileListProps {
  readonly files: readonly FileDiff[];
  readonly chosenPath: string;
  readonly onChoose: (path: string) => void;
}

export function FileList({ files, chosenPath, onChoose }: FileListProps): ReactNode {
  const [filter, setFilter] = useState('');
  const [rowCount, setRowCount] = useState(ROWS_AT_ONCE);
  const words = filter.trim().toLowerCase();
  const matches = files.filter(({ path }) => path.toLowerCase().includes(words));
  const rows = matches.slice(0, rowCount);
  const tabStop = rows.find(({ path }) => path === chosenPath) ?? rows[0];
  return (
    <nav className="file-list" aria-label="Changed files">
      {(files.length >= MIN_FILES_FOR_FILTER || filter) && (
        <input
          type="search"
          aria-label="Filter the files"
          placeholder="Filter the files"
          value={filter}
          onChange={({ target }) => setFilter(target.value)}
        />
      )}
      <div className="list">
        <ul onKeyDown={(event) => moveFocus(event, 'button')}>
          {rows.map((file) => (
            <li key={file.path}>
              <button
                title={showControls([file.path, ...file.remarks].join('\n'))}
                aria-current={file.path === chosenPath}
                tabIndex={file === tabStop ? 0 : -1}
                data-switch
                onClick={() => onChoose(file.path)}
              >
                <ActionMark action={file.action} />
                <Name path={showControls(file.path)} />
                {file.remarks.length > 0 && (
                  <Info size={13} aria-label={showControls(file.remarks.join('; '))} />
                )}
                <LineCounts of={file} />
              </button>
            </li>
          ))}
        </ul>
        {matches.length === 0 && <p className="hint">No changed file has that in its path.</p>}
        {matches.length > rows.length && (
          <button className="quiet more" onClick={() => setRowCount(rowCount + ROWS_AT_ONCE)}>
            More files ({matches.length - rows.length} left)
          </button>
        )}
      </div>
    </nav>
  );
}

/** The file's own name comes first, since the end is what a narrow list cuts off. */
function Name({ path }: { path: string }): ReactNode {
  const slash = path.lastIndexOf('/');
  return (
    <span className="clipped">
      {path.slice(slash + 1)} {slash > 0 && <span className="hint">{path.slice(0, slash)}</span>}
    </span>
  );
}
