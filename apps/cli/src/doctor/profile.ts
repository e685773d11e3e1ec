import { defaultModel, type ModelAccess, resolveModels } from '@coppice/models';
import { configPath, DEMO_MODEL, loadProfile } from '@coppice/profile';
import { describeError, splitEffort } from '@coppice/protocol';
import type { Cli } from '../cli';
import { keySources, sourceText } from '../key-sources';
import { commandLine } from '../render/command-line';
import { type Finding, ok, problem, warning } from './finding';

export async function checkProfile({ home, profile, env }: Cli): Promise<Finding[]> {
  if (env['COPPICE_GATEWAY']?.trim())
    return [ok('config', 'The remote gateway has its own config, keys and models.')];
  const access = { profile: await loadProfile(home, profile), env };
  return [ok('config', configPath(home, profile)), ...checkKeys(access), checkModel(access)];
}

function checkKeys({ profile, env }: ModelAccess): Finding[] {
  const sources = keySources(profile, env).filter(({ saved, variable }) => saved || variable);
  if (sources.length === 0) return [ok('keys', 'none')];
  return sources.map((source) => {
    const message = `${source.provider}: ${sourceText(source)}`;
    const login = commandLine(profile.name, 'login', source.provider);
    const advice = `A run that is recovered without this shell may not have it. To save it, run: ${login}`;
    return source.saved ? ok('keys', message) : warning('keys', message, advice);
  });
}

/** It asks no provider anything. */
function checkModel(access: ModelAccess): Finding {
  try {
    const { model } = splitEffort(defaultModel(access));
    const ids = resolveModels(model, access).map(({ id }) => id);
    if (model !== DEMO_MODEL)
      return ok('model', ids.join() === model ? model : `${model} (${ids.join(', ')})`);
    const advice = `Choose a real one: ${commandLine(access.profile.name, 'config', 'set', 'model', 'PROVIDER/MODEL')}`;
    return warning('model', 'demo, whose replies are scripted.', advice);
  } catch (error) {
    return problem('model', describeError(error), null);
  }
}
