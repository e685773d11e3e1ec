import { findModels, NO_MODEL_MATCHES, PRICE_UNIT, priceText, windowText } from '@coppice/client';
import type { ModelChoice } from '@coppice/protocol';
import type { Cli, Report } from '../cli';
import { openGateway } from '../gateway';
import { table } from '../render/table';
import { commandLine } from '../render/words';
import { type Line, styled } from '../screen/screen';

/** A search can find models of thirty providers that have no key. */
const MAX_PROBLEMS_OF_SEARCH = 3;

export async function run(cli: Cli, args: string[]): Promise<Report> {
  const { profile } = cli;
  const words = args.join(' ').trim();
  const models = await findModels(await openGateway(cli), { profile, words });
  const json = { models: models.map(modelJson) };
  if (models.length === 0) return { json, lines: [NO_MODEL_MATCHES] };

  const problems = [...new Set(models.map(({ problem }) => problem).filter(Boolean))];
  const shown = words ? problems.slice(0, MAX_PROBLEMS_OF_SEARCH) : problems;
  const hints = [
    shown.length < problems.length &&
      `To see what another model needs, run: ${commandLine(cli, 'models', 'NAME')}`,
    models.some(({ prices }) => prices) && PRICE_UNIT,
    !words && `To search the whole catalogue, run: ${commandLine(cli, 'models', 'WORDS')}`,
  ].flatMap((hint): Line[] => (hint ? [styled('dim', hint)] : []));
  const footer = [...shown, ...hints];
  return { json, lines: [...modelTable(models), ...(footer.length > 0 ? ['', ...footer] : [])] };
}

function modelJson(model: ModelChoice): object {
  const { contextWindow, problem, prices } = model;
  return { ...model, contextWindow: contextWindow || null, problem: problem || null, prices: prices ?? null };
}

function modelTable(models: readonly ModelChoice[]): Line[] {
  const rows = models.map(({ name, contextWindow, prices, ready, isDefault, members }) => [
    name,
    windowText(contextWindow),
    prices ? priceText(prices.inputUsd) : '',
    prices ? priceText(prices.outputUsd) : '',
    ready ? 'yes' : 'no',
    [isDefault && 'The default.', members.length > 0 && `Tries ${members.join(', ')}.`]
      .filter(Boolean)
      .join(' '),
  ]);
  const hasNotes = rows.some((row) => row.at(-1));
  return table(['MODEL', 'WINDOW', 'INPUT', 'OUTPUT', 'READY', hasNotes ? 'NOTES' : ''], rows);
}
