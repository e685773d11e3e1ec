import { placeText, type ProfileConfig } from '@coppice/client/config';
import { loadProfile, type ProfileSettings } from '@coppice/profile';
import { DEFAULT_PROFILE, type ProviderKey } from '@coppice/protocol';
import type { Cli, Report } from '../cli';
import { UsageError } from '../failure';
import { keySources, savedKeyNotes, separateGateway, sourceText } from '../key-sources';
import { openProfileConfig } from '../profile-config';
import { readShortText } from '../read-input';
import { table } from '../render/table';
import { commandLine } from '../render/words';
import { canPrompt, promptLine } from '../screen/prompt';
import { loginChatGpt, openRouterKey, removeChatGpt } from './login-browser';
import { loginCodex, type LoginFlags } from './login-codex';

const LIST_WIDTH = 78;
const MOST_SUGGESTIONS = 6;

const UNSEEN_KEYS = {
  stack: "The stack also has any keys in the variables that it was started with, and none of this shell's.",
  remote:
    "These are the server's. It also has any keys in the variables that it was started with, and none of this shell's.",
};

/** The providers that have a browser sign-in, and what it signs in to. */
const SIGN_INS = new Map([
  ['openai', 'ChatGPT'],
  ['openrouter', 'OpenRouter'],
]);

/** `origin` is OpenRouter's, for tests. */
export async function run(cli: Cli, [named]: string[], flags: LoginFlags, origin?: string): Promise<Report> {
  const config = await openProfileConfig(cli);
  // A token that may not save a key is refused here, before its user has typed one.
  const keys = await config.listKeys();
  const known = keys.filter(({ leftOver }) => flags.remove || !leftOver).map(({ provider }) => provider);
  // A provider of the user's own may be called codex or chatgpt. Then only a flag gives the name its usual meaning.
  const isForCodex = flags.from !== undefined || flags.account !== undefined;
  const wantsBrowser = Boolean(flags.browser || flags.newAccount);
  if (flags.account && !flags.remove) throw new UsageError('--account goes with --remove.');
  if (named?.toLowerCase() === 'codex' && !wantsBrowser && (isForCodex || !known.includes('codex')))
    return loginCodex(cli, await profileForSignIn(cli, config, 'codex'), flags);
  if (isForCodex) throw new UsageError('--from and --account go with `coppice login codex`.');
  if (flags.list) return listProviders(cli, keys);

  const provider = await chooseProvider(cli, known, named, wantsBrowser);
  const signInToChatGpt = async (): Promise<Report> => {
    const settings = await profileForSignIn(cli, config, 'chatgpt');
    return flags.remove ? removeChatGpt(cli, settings) : loginChatGpt(cli, settings, flags);
  };
  if (
    wantsBrowser
      ? ['chatgpt', 'openai'].includes(provider)
      : provider === 'chatgpt' && !known.includes(provider)
  )
    return signInToChatGpt();
  if (flags.newAccount) throw new UsageError('--new-account goes with `coppice login chatgpt`.');
  if (flags.remove) return removeSavedKey(cli, config, keys, provider);

  const typed = wantsBrowser ? undefined : await readKey(cli, config, provider);
  if (typed === undefined && provider === 'openai') return signInToChatGpt();
  await config.saveKey(provider, typed ?? (await openRouterKey(cli, origin)));
  return {
    json: { provider, ...config.keysPlace },
    lines: [`Saved the key for ${provider} in ${placeText(config.keysPlace)}.`],
    notes: savedKeyNotes(cli, keys, provider),
  };
}

/** Such a sign-in is one person's plan, and is renewed in the home that made it, so it isn't sent to a server. */
function profileForSignIn(cli: Cli, config: ProfileConfig, name: string): Promise<ProfileSettings> {
  if (!config.isRemote) return loadProfile(cli.home, cli.profile);
  throw new UsageError(
    `A ChatGPT account can't be added to a server, or removed, from here. Run \`${commandLine({ ...cli, usualProfile: DEFAULT_PROFILE, isLocal: true }, 'login', name)}\` on the ` +
      `server's own machine, or save an API key with \`${commandLine(cli, 'login', 'openai')}\`.`,
  );
}

/** Few providers have a key, so the others only get their names listed. */
function listProviders(cli: Cli, keys: readonly ProviderKey[]): Report {
  const providers = keySources(keys, cli);
  const gateway = separateGateway(cli);
  const rows = providers.filter(sourceText).map((source) => [source.provider, sourceText(source)]);
  const others = providers.filter((source) => !sourceText(source)).map(({ provider }) => provider);
  return {
    json: { providers },
    lines: [
      ...(rows.length > 0 ? [...table(['PROVIDER', 'KEY'], rows), ''] : []),
      gateway ? 'No saved key:' : 'No key:',
      ...inColumns(others),
    ],
    notes: gateway ? [UNSEEN_KEYS[gateway]] : [],
  };
}

async function removeSavedKey(
  cli: Cli,
  config: ProfileConfig,
  keys: readonly ProviderKey[],
  provider: string,
): Promise<Report> {
  const removed = await config.removeKey(provider);
  const isSignedIn = keys.some((key) => key.provider === provider && key.signIn);
  const signOut = commandLine(cli, 'login', 'openai', '--browser', '--remove');
  const where = config.isRemote ? ` in ${placeText(config.keysPlace)}` : '';
  return {
    json: { provider, ...config.keysPlace, removed },
    lines: [
      removed
        ? `Removed the saved key for ${provider}${where}.`
        : `No key was saved for ${provider}${where}.`,
    ],
    notes: isSignedIn ? [`The ChatGPT sign-in stays. To sign out, run: ${signOut}`] : [],
  };
}

async function chooseProvider(
  cli: Cli,
  providers: string[],
  named: string | undefined,
  wantsBrowser: boolean,
): Promise<string> {
  const known = [...new Set(['chatgpt', ...(wantsBrowser ? SIGN_INS.keys() : providers)])];
  const asks = named === undefined && canPrompt();
  if (asks) cli.screen.noteAll([...inColumns(known), '']);
  const provider = (asks ? await promptLine('Provider: ') : named)?.trim().toLowerCase() ?? '';
  if (known.includes(provider)) return provider;
  if (wantsBrowser) throw new UsageError('Only chatgpt (or openai) and openrouter have a browser sign-in.');
  // What was typed isn't repeated, since it may be a key in the wrong place.
  const similar = known.filter((name) => name.includes(provider));
  const examples = (similar.length > 0 ? similar : known).slice(0, MOST_SUGGESTIONS).join(', ');
  const list = commandLine(cli, 'login', '--list');
  throw new UsageError(`Name a provider, such as ${examples}. To see them all, run: ${list}`);
}

/** In alphabetical order, down each column. */
function inColumns(names: string[]): string[] {
  const sorted = names.toSorted();
  const widthOf = (column: string[]): number => Math.max(...column.map(({ length }) => length)) + 2;
  for (let height = 1; ; height++) {
    const columns = Array.from({ length: Math.ceil(sorted.length / height) }, (_, index) =>
      sorted.slice(index * height, (index + 1) * height),
    );
    if (columns.length > 1 && columns.reduce((sum, column) => sum + widthOf(column), 0) > LIST_WIDTH)
      continue;
    return Array.from({ length: height }, (_, row) =>
      `  ${columns.map((column) => (column[row] ?? '').padEnd(widthOf(column))).join('')}`.trimEnd(),
    );
  }
}

/** Undefined if the user chose the browser instead. */
async function readKey(cli: Cli, config: ProfileConfig, provider: string): Promise<string | undefined> {
  const signIn =
    canPrompt() && !(config.isRemote && provider === 'openai') ? SIGN_INS.get(provider) : undefined;
  if (config.isRemote && process.stdin.isTTY)
    cli.screen.note(`The key will serve everyone who uses ${placeText(config.keysPlace)}.`);
  const offer = signIn ? `, or Enter to continue with ${signIn} in the browser` : '';
  const key = process.stdin.isTTY
    ? await promptLine(`API key for ${provider} (it isn't shown)${offer}: `, { hidden: true })
    : await readShortText(cli.stdin, 'a key');
  if (key?.trim()) return key;
  if (signIn && key !== undefined) return undefined;
  throw new UsageError('No key was given, so nothing was saved.');
}
