import { CODEX_PROVIDER, type ProfileSettings, splitModelName } from '@coppice/profile';
import type { ModelChoice } from '@coppice/protocol';
import { UsageError } from '../../failure';
import { type KeySource, keySources, sourceText } from '../../key-sources';
import { commandLine } from '../../render/command-line';
import type { TuiContext } from '../context';
import { type Choice, choose } from '../picker/choose';
import { addModel, connectServer, connectWithKey, takesKey } from './connect';
import { localProfile } from './local-profile';
import { chooseModel, modelInUse, useModel } from './models';
import { offeredModels } from './offered-models';

/** With no source, it is a server that is still to be added. */
interface Picked {
  readonly source?: KeySource;
  readonly setsUpAgain?: boolean;
}

/** Connects the provider if need be, and gives the session one of its models. */
export async function switchProvider(tui: TuiContext, typed: string): Promise<void> {
  const settings = await localProfile(tui, commandLine(tui.cli.profile, 'login'));
  const sources = keySources(settings, tui.cli.env).filter(({ provider }) => provider !== CODEX_PROVIDER);
  const picked = typed ? named(sources, typed) : await chooseProvider(tui, sources);
  if (!picked) return;
  const model = picked.source
    ? await modelOf(tui, settings, picked.source, picked.setsUpAgain)
    : await connectServer(tui, settings);
  if (model) await useModel(tui, await offeredModels(tui), model);
}

function named(sources: readonly KeySource[], typed: string): Picked {
  const source = sources.find(({ provider }) => provider === typed.toLowerCase());
  // What was typed isn't repeated, since it may be a key in the wrong place.
  if (!source)
    throw new UsageError(`Name one of ${sources.map(({ provider }) => provider).join(', ')}, or none.`);
  return { source };
}

async function chooseProvider(tui: TuiContext, sources: readonly KeySource[]): Promise<Picked | undefined> {
  const models = await offeredModels(tui);
  const inUse = splitModelName(modelInUse(tui, models) ?? '')?.provider;
  const choices = sources.map((source): Choice<Picked> => ({
    value: { source },
    name: source.provider,
    aside: sourceText(source)
      ? `key: ${sourceText(source)}`
      : readyOf(models, source).length > 0
        ? 'set up'
        : 'not connected',
    isCurrent: source.provider === inUse,
  }));
  return choose<Picked>(tui, 'Provider', [...choices, { value: {}, name: 'Add a local server…' }], {
    actions: [
      {
        key: 'app.provider.setUp',
        hint: () => 'set up again',
        run: ({ listing: { selected }, close }) =>
          selected && close({ ...selected.value, setsUpAgain: true }),
      },
    ],
  });
}

async function modelOf(
  tui: TuiContext,
  settings: ProfileSettings,
  source: KeySource,
  setsUpAgain = false,
): Promise<string | undefined> {
  let models = await offeredModels(tui);
  const lacksKey = !sourceText(source) && readyOf(models, source).length === 0;
  const hasKeys = takesKey(settings, source.provider) || source.saved;
  if (hasKeys && (lacksKey || setsUpAgain)) {
    if (!(await connectWithKey(tui, source))) return undefined;
    models = await offeredModels(tui);
  }
  const ready = readyOf(models, source);
  if (ready.length === 0 || (setsUpAgain && !hasKeys)) return addModel(tui, source.provider);
  return ready.length === 1
    ? ready[0]?.name
    : chooseModel(tui, `Model of ${source.provider}`, ready, modelInUse(tui, models));
}

function readyOf(models: readonly ModelChoice[], { provider }: KeySource): ModelChoice[] {
  return models.filter(({ name, ready }) => ready && splitModelName(name)?.provider === provider);
}
