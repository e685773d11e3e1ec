import { DEMO_MODEL, splitModelName } from '@coppice/profile';
import { CoppiceError, EFFORTS, type ModelChoice, ProblemCode, splitEffort } from '@coppice/protocol';
import { UsageError } from '../../failure';
import { tokens } from '../../render/words';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { type Choice, choose } from '../picker/choose';
import { offeredModels } from './offered-models';

export function chooseModel(
  tui: TuiContext,
  title: string,
  models: readonly ModelChoice[],
  currentName: string | undefined,
  first: readonly Choice<string>[] = [],
): Promise<string | undefined> {
  const choices = models.map((model) => ({ ...choiceOf(model), isCurrent: model.name === currentName }));
  return choose(tui, title, [...first, ...choices], {
    typed: (name) => splitModelName(name) && { value: name, name, aside: 'as typed' },
    note: 'Type any other as provider/model. /provider connects more.',
  });
}

export function modelInUse({ current }: TuiContext, models: readonly ModelChoice[]): string | undefined {
  const named = current.session?.selection?.model || current.upcoming.settings?.model;
  return named ? splitEffort(named).model : models.find(({ isDefault }) => isDefault)?.name;
}

export async function switchModel(tui: TuiContext, typed: string): Promise<void> {
  const models = await offeredModels(tui);
  const name = typed || (await chooseModel(tui, 'Model', models, modelInUse(tui, models)));
  if (name) await useModel(tui, models, name);
}

export async function useModel(tui: TuiContext, models: readonly ModelChoice[], name: string): Promise<void> {
  const { model, effort } = splitEffort(name);
  const offered = models.find((choice) => choice.name.toLowerCase() === model.toLowerCase());
  if (offered && !offered.ready) throw new CoppiceError(ProblemCode.MODEL_AUTH, offered.problem);
  // Only a stored session's model is checked, and a mistake shouldn't wait for the first prompt.
  if (!offered) await tui.current.stored({ model });
  await tui.current.configure({ model: offered?.name ?? model, ...(effort && { effort }) });
  tui.notice(styled('dim', `This session uses ${name}.`));
}

export async function switchEffort(tui: TuiContext, typed: string): Promise<void> {
  const { session, upcoming } = tui.current;
  const now = (session ? session.selection : upcoming.settings)?.effort || 'default';
  const names = ['default', ...EFFORTS];
  const choices = names.map((name) => ({ value: name, name, isCurrent: name === now }));
  const name = typed.toLowerCase() || (await choose(tui, 'Reasoning effort', choices));
  if (name === undefined) return;
  if (!names.includes(name)) throw new UsageError(`The effort is one of: ${names.join(', ')}.`);
  await tui.current.configure({ effort: name === 'default' ? '' : name });
  tui.notice(styled('dim', `The effort is ${name === 'default' ? "the model's default" : name}.`));
}

function choiceOf({ name, ready, problem, contextWindow, isDefault, members }: ModelChoice): Choice<string> {
  const window = name === DEMO_MODEL ? 'scripted' : contextWindow > 0 && `${tokens(contextWindow)} context`;
  const aside = [ready ? window : 'not connected', isDefault && 'default'].filter(Boolean).join(' · ');
  return { value: name, name, aside, note: problem || members.join(', then '), disabled: !ready };
}
