import type { ReactNode } from 'react';
import type { PictureRow } from './picture';

const LANE_PX = 20;
const MIDDLE_PX = 17;

const xOf = (lane: number): number => lane * LANE_PX + LANE_PX / 2;

/** A row's part of the picture. It is as tall as the row, so the lines of neighbouring rows meet. */
export function Lanes({ row, isLeaf = false }: { row: PictureRow; isLeaf?: boolean }): ReactNode {
  const { subject, lane, from, goesOn, isActive, passing } = row;
  const x = xOf(lane);
  const own = isActive ? 'active' : 'other';
  const width = xOf(lane) + LANE_PX / 2;
  return (
    <span className="lanes" style={{ width }} aria-hidden>
      <svg width={width} height="100%">
        {from === 'side' && (
          <path className={own} d={`M${xOf(lane - 1)} 0Q${xOf(lane - 1)} ${MIDDLE_PX} ${x} ${MIDDLE_PX}`} />
        )}
        {passing.map((line, index) => (
          <line key={index} className={line} x1={xOf(index)} x2={xOf(index)} y2="100%" />
        ))}
        {subject.kind === 'fold' ? (
          <line className={`${own} dotted`} x1={x} x2={x} y2="100%" />
        ) : (
          <>
            {from === 'above' && <line className={own} x1={x} x2={x} y2={MIDDLE_PX} />}
            {goesOn && <line className={isLeaf ? 'other' : own} x1={x} x2={x} y1={MIDDLE_PX} y2="100%" />}
            <g className={own} transform={`translate(${x} ${MIDDLE_PX})`}>
              {isLeaf && <circle r={8} className="halo" />}
              <Dot kind={subject.kind === 'node' ? subject.node.kind : 'fork'} />
            </g>
          </>
        )}
      </svg>
    </span>
  );
}

function Dot({ kind }: { kind: string }): ReactNode {
  if (kind === 'compaction' || kind === 'branch-summary')
    return <path className="solid" d="M0-6 6 0 0 6-6 0Z" />;
  if (kind === 'fork') return <rect x={-4} y={-4} width={8} height={8} rx={1.5} className="hollow" />;
  if (kind === 'user-message') return <circle r={4} className="solid" />;
  return kind === 'assistant-message' ? (
    <circle r={4} className="hollow" />
  ) : (
    <circle r={2} className="solid" />
  );
}
