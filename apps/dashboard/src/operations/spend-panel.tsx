import { showControls } from '@coppice/markup';
import { type DailySpend, OWNER_TOKEN_NAME, type PersonSpend, Usage } from '@coppice/protocol';
import { totalTokens } from '@coppice/thread';
import { dollars, tokens } from '@coppice/thread/words';
import { type ReactNode, useState } from 'react';
import { link } from '../gateway/link';
import { useRead } from '../gateway/requests';
import { Panel, REFRESH_MS } from './panel';

const DAYS = 30;
const DAY_MS = 24 * 3600 * 1000;
/** The style sheet has this many colours. Further models share the last. */
const SERIES = 6;

const MEASURES = {
  Cost: { of: ({ costUsd }: Usage) => costUsd, text: dollars },
  Tokens: {
    of: totalTokens,
    text: (count: number) =>
      count < 1e6 ? tokens(Math.round(count)) : `${Number((count / 1e6).toFixed(1))}M`,
  },
};
type Measure = (typeof MEASURES)[keyof typeof MEASURES];

const sum = (spend: readonly Pick<DailySpend, 'usage'>[], measure: Measure): number =>
  spend.reduce((total, { usage }) => total + measure.of(usage ?? Usage.create()), 0);

export function SpendPanel(): ReactNode {
  const { data, error } = useRead(
    ['spend'],
    (signal) => link.call(({ operations }) => operations.getSpend({ days: DAYS }), signal),
    {
      refetchInterval: 6 * REFRESH_MS,
    },
  );
  const spend = data?.spend ?? [];
  const [chosen, setChosen] = useState<keyof typeof MEASURES>();
  // A model of unknown price costs nothing, which would leave the chart empty.
  const measureName = chosen ?? (spend.length === 0 || sum(spend, MEASURES.Cost) > 0 ? 'Cost' : 'Tokens');
  const measure = MEASURES[measureName];
  const byModel = [...Map.groupBy(spend, ({ model }) => model)].sort(
    ([, a], [, b]) => sum(b, measure) - sum(a, measure),
  );
  const seriesOf = (model: string): number =>
    Math.min(
      byModel.findIndex(([name]) => name === model),
      SERIES - 1,
    );

  const controls = (
    <div className="tabs">
      {(['Cost', 'Tokens'] as const).map((name) => (
        <button key={name} aria-pressed={name === measureName} onClick={() => setChosen(name)}>
          {name}
        </button>
      ))}
    </div>
  );
  return (
    <Panel title="Spend" error={error} controls={controls} isWide>
      <p className="total">
        <b>{data ? measure.text(sum(spend, measure)) : '…'}</b>{' '}
        <span className="when">in the last {DAYS} days (UTC)</span>
      </p>
      {spend.length > 0 && (
        <>
          <Chart spend={spend} measure={measure} seriesOf={seriesOf} />
          <SpendTable
            heading="Model"
            rows={byModel.map(([model, own]) => ({
              key: model,
              name: (
                <>
                  <span className="swatch" data-series={seriesOf(model)} />
                  {showControls(model)}
                </>
              ),
              spend: own,
            }))}
          />
          <People people={data?.people ?? []} measure={measure} />
        </>
      )}
    </Panel>
  );
}

/** It is left out for someone who works alone. */
function People({ people, measure }: { people: readonly PersonSpend[]; measure: Measure }): ReactNode {
  if (people.every(({ person }) => person === '' || person === OWNER_TOKEN_NAME)) return null;
  const rows = people
    .toSorted((a, b) => sum([b], measure) - sum([a], measure))
    .map((own) => ({ key: own.person, name: showControls(own.person) || 'Not recorded', spend: [own] }));
  return <SpendTable heading="Person" rows={rows} />;
}

interface SpendRow {
  readonly key: string;
  readonly name: ReactNode;
  readonly spend: readonly Pick<DailySpend, 'usage'>[];
}

function SpendTable({ heading, rows }: { heading: string; rows: readonly SpendRow[] }): ReactNode {
  return (
    <table aria-label={`By ${heading.toLowerCase()}`}>
      <thead>
        <tr>
          <th>{heading}</th>
          <th>Tokens</th>
          <th>Cost</th>
        </tr>
      </thead>
      <tbody>
        {rows.map(({ key, name, spend }) => (
          <tr key={key}>
            <th scope="row">{name}</th>
            <td>{MEASURES.Tokens.text(sum(spend, MEASURES.Tokens))}</td>
            <td>{dollars(sum(spend, MEASURES.Cost))}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

interface ChartProps {
  readonly spend: readonly DailySpend[];
  readonly measure: Measure;
  readonly seriesOf: (model: string) => number;
}

function Chart({ spend, measure, seriesOf }: ChartProps): ReactNode {
  const byDay = Map.groupBy(spend, ({ day }) => day);
  const days = Array.from({ length: DAYS }, (_, index) => new Date(Date.now() - (DAYS - 1 - index) * DAY_MS));
  const highest = Math.max(...[...byDay.values()].map((own) => sum(own, measure))) || 1;
  const dayText = (day?: Date): string =>
    day?.toLocaleDateString(undefined, { month: 'short', day: 'numeric', timeZone: 'UTC' }) ?? '';
  return (
    <figure className="chart">
      <span className="when">{measure.text(highest)}</span>
      <div className="bars">
        {days.map((day) => {
          const own = (byDay.get(day.toISOString().slice(0, 10)) ?? []).toSorted(
            (a, b) => seriesOf(a.model) - seriesOf(b.model),
          );
          const lines = own.map((one) => `${one.model}: ${measure.text(sum([one], measure))}`);
          const text = [dayText(day), ...lines].join('\n');
          return (
            <div key={dayText(day)} role="img" aria-label={text} aria-hidden={own.length === 0} title={text}>
              {own.map((one) => (
                <span
                  key={one.model}
                  data-series={seriesOf(one.model)}
                  style={{ height: `${(100 * sum([one], measure)) / highest}%` }}
                />
              ))}
            </div>
          );
        })}
      </div>
      <figcaption className="when">
        {[0, DAYS / 2, DAYS - 1].map((index) => (
          <span key={index}>{dayText(days[index])}</span>
        ))}
      </figcaption>
    </figure>
  );
}
