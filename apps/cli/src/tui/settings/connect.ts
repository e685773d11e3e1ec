import {
  API_KEY_PATTERN,
  BUILT_IN_PROVIDERS,
  isBaseUrl,
  keysPath,
  type ProfileSettings,
  providerNames,
  saveKey,
  setConfigValue,
} from '@coppice/profile';
import type { KeySource } from '../../key-sources';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { ask } from '../picker/ask';

const NOT_A_KEY = 'A key is ASCII text with no spaces.';

/** Whether a key was saved. */
export async function connectWithKey(tui: TuiContext, { provider, variable }: KeySource): Promise<boolean> {
  const { home, profile } = tui.cli;
  const key = await ask(tui, `API key for ${provider}`, {
    isSecret: true,
    note: `It isn't shown, and only you can read the file that it is saved in.${variable ? ` $${variable} wins while it is set.` : ''}`,
    objection: (text) => !API_KEY_PATTERN.test(text) && NOT_A_KEY,
  });
  if (key === undefined) return false;
  await saveKey(home, profile, provider, key);
  tui.notice(styled('dim', `Saved the key for ${provider} in ${keysPath(home, profile)}.`));
  return true;
}

/** Adds a server that speaks OpenAI's chat completions, and returns its model. Leaving a step saves nothing. */
export async function connectServer(
  tui: TuiContext,
  { config }: ProfileSettings,
): Promise<string | undefined> {
  const { home, profile } = tui.cli;
  const baseUrl = await ask(tui, "The server's address", {
    initial: 'http://127.0.0.1:8080/v1',
    note: "llama.cpp, vLLM, LM Studio, or any other that speaks OpenAI's chat completions.",
    objection: (text) => !isBaseUrl(text) && 'Write an http or https URL with no user name or query.',
  });
  const model = baseUrl && (await askForModel(tui));
  if (!model) return undefined;
  const key = await ask(tui, "The server's API key", {
    isSecret: true,
    note: 'Leave it empty if the server needs none.',
    objection: (text) => text !== '' && !API_KEY_PATTERN.test(text) && NOT_A_KEY,
  });
  if (key === undefined) return undefined;

  const taken = providerNames(config);
  let provider = 'local';
  for (let number = 2; taken.includes(provider); number++) provider = `local-${number}`;
  const models = { [model.name]: { contextWindow: model.contextWindow } };
  await setConfigValue(home, profile, ['providers', provider], JSON.stringify({ baseUrl, models }));
  if (key) await saveKey(home, profile, provider, key);
  return `${provider}/${model.name}`;
}

/** Adds a model to a provider that has no usual one, and returns it. */
export async function addModel(tui: TuiContext, provider: string): Promise<string | undefined> {
  const { home, profile } = tui.cli;
  const model = await askForModel(tui);
  if (!model) return undefined;
  await setConfigValue(
    home,
    profile,
    ['providers', provider, 'models', model.name, 'contextWindow'],
    `${model.contextWindow}`,
  );
  return `${provider}/${model.name}`;
}

export function takesKey({ config }: ProfileSettings, provider: string): boolean {
  return Boolean(
    config.providers[provider]?.apiKeyEnv ?? BUILT_IN_PROVIDERS.get(provider)?.keyVariables.length,
  );
}

async function askForModel(tui: TuiContext): Promise<{ name: string; contextWindow: number } | undefined> {
  const name = await ask(tui, "The model's name", {
    note: 'As the server knows it, such as qwen3-coder.',
    objection: (text) => !/^\S+$/.test(text) && 'Write a name with no spaces.',
  });
  if (name === undefined) return undefined;
  const window = await ask(tui, 'Its context window, in tokens', {
    initial: '32000',
    note: 'What the server really runs with. The conversation is compacted to fit.',
    objection: (text) => !/^[1-9]\d{3,7}$/.test(text) && 'Write a whole number from 1000 to 99999999.',
  });
  return window === undefined ? undefined : { name, contextWindow: Number(window) };
}
