import { keysPath, loadProfile, providerNames, removeKey, saveKey } from '@coppice/profile';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import type { Cli, Report } from '../cli';
import { UsageError } from '../failure';
import { keySources, sourceText } from '../key-sources';
import { readBounded } from '../read-input';
import { table } from '../render/table';
import { canPrompt, promptLine } from '../screen/prompt';
import { loginCodex, type LoginFlags } from './login-codex';

const LONGEST_KEY_BYTES = 16 * 1024;

export async function run(cli: Cli, [named]: string[], flags: LoginFlags): Promise<Report> {
  const { home, profile, env } = cli;
  const settings = await loadProfile(home, profile);
  const isForCodex = flags.from !== undefined || flags.account !== undefined;
  if (flags.account && !flags.remove) throw new UsageError('--account goes with --remove.');
  // A provider of the user's own may have that name.
  if (named?.toLowerCase() === 'codex' && (isForCodex || !settings.config.providers['codex']))
    return loginCodex(cli, settings, flags);
  if (isForCodex) throw new UsageError('--from and --account go with `coppice login codex`.');
  if (flags.list) {
    const providers = keySources(settings, env);
    const rows = providers.map((source) => [source.provider, sourceText(source) || 'none']);
    return { json: { providers }, lines: table(['PROVIDER', 'KEY'], rows) };
  }
  const path = keysPath(home, profile);
  if (flags.remove) {
    const provider = await chooseProvider(
      [...providerNames(settings.config), ...Object.keys(settings.keys)],
      named,
    );
    const removed = await removeKey(home, profile, provider);
    const said = removed ? `Removed the saved key for ${provider}.` : `No key was saved for ${provider}.`;
    return { json: { provider, path, removed }, lines: [said] };
  }
  const provider = await chooseProvider(providerNames(settings.config), named);
  await saveKey(home, profile, provider, await readKey(provider));
  return { json: { provider, path }, lines: [`Saved the key for ${provider} in ${path}.`] };
}

async function chooseProvider(known: string[], named: string | undefined): Promise<string> {
  const names = [...new Set(known)].join(', ');
  const typed = named ?? (canPrompt() ? await promptLine(`Provider (${names}): `) : undefined);
  const provider = typed?.trim().toLowerCase() ?? '';
  // What was typed isn't repeated, since it may be a key in the wrong place.
  if (!known.includes(provider)) throw new UsageError(`Name a provider: one of ${names}.`);
  return provider;
}

async function readKey(provider: string): Promise<string> {
  const key = process.stdin.isTTY
    ? await promptLine(`API key for ${provider} (it isn't shown): `, { hidden: true })
    : new TextDecoder().decode(await readBounded(process.stdin, checkKeySize));
  if (!key?.trim()) throw new UsageError('No key was given, so nothing was saved.');
  return key;
}

function checkKeySize(sizeBytes: number): void {
  if (sizeBytes <= LONGEST_KEY_BYTES) return;
  throw new CoppiceError(
    ProblemCode.LIMIT_EXCEEDED,
    `That is too long for a key: over ${LONGEST_KEY_BYTES} bytes.`,
  );
}
