import { showControls } from '@coppice/markup';
import type { ReactNode } from 'react';

const MAX_ITEMS = 50;

interface PathListProps {
  readonly heading: string;
  readonly tone: 'problem' | 'warning' | 'hint';
  readonly items: readonly { path: string; reason?: string }[];
}

export function PathList({ heading, tone, items }: PathListProps): ReactNode {
  if (items.length === 0) return null;
  return (
    <div className="path-list">
      <p className={tone}>{heading}</p>
      <ul className="facts">
        {items.slice(0, MAX_ITEMS).map(({ path, reason }) => (
          <li key={path}>
            <code>{showControls(path)}</code> {reason && <span className="hint">{showControls(reason)}</span>}
          </li>
        ))}
      </ul>
      {items.length > MAX_ITEMS && <p className="hint">And {items.length - MAX_ITEMS} more.</p>}
    </div>
  );
}
