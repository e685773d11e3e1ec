import type { ReactNode } from 'react';
import { Problem } from '../ui/notice';

export const REFRESH_MS = 5000;

interface PanelProps {
  readonly title: string;
  readonly error: unknown;
  readonly controls?: ReactNode;
  readonly isWide?: boolean;
  readonly children: ReactNode;
}

export function Panel({ title, error, controls, isWide, children }: PanelProps): ReactNode {
  return (
    <section className="panel" aria-label={title} data-wide={isWide}>
      <div className="panel-head">
        <h2>{title}</h2>
        {controls}
      </div>
      <Problem error={error} />
      {children}
    </section>
  );
}

export function Figures({ rows }: { rows: Readonly<Record<string, string>> }): ReactNode {
  return (
    <dl className="figures">
      {Object.entries(rows).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
