import { placeText } from '@coppice/client/config';
import { chosenServer, usesRemoteGateway } from '@coppice/client/launch';
import {
  configPath,
  createProfile,
  getConfigValue,
  HOST_SETTINGS,
  namesOfKey,
  profileDir,
  requireProfile,
} from '@coppice/profile';
import { CoppiceError, DEFAULT_PROFILE, ProblemCode } from '@coppice/protocol';
import type { Cli, Report } from '../cli';
import { UsageError } from '../failure';
import { localOnlyNotes, openProfileConfig } from '../profile-config';

export async function showConfigPath({ home, env, profile }: Cli): Promise<Report> {
  if (usesRemoteGateway({ home, env }))
    throw new UsageError(
      "The server's config.yml is on its own machine: use `coppice config show` and `set`. For this machine's file, run: coppice --local config path",
    );
  await requireProfile(home, profile);
  // The default profile has no folder until it needs one, and whoever asks for this path is about to write there.
  await createProfile(home, profile);
  const path = configPath(home, profile);
  return { json: { path }, lines: [path] };
}

export async function printConfig(cli: Cli): Promise<Report> {
  const config = await openProfileConfig(cli);
  const settings = await config.read();
  return {
    json: { ...config.settingsPlace, config: settings },
    lines: settingLines(settings),
    notes: [
      ...(config.isRemote ? [`These are the settings of ${placeText(config.settingsPlace)}.`] : []),
      ...(hasOwnHost(cli)
        ? [
            `Sessions on this machine take ${HOST_SETTINGS.join(', ')} from \`coppice --local config show\` instead.`,
          ]
        : []),
    ],
  };
}

interface SettingFlags {
  readonly serverHost?: boolean;
}

export async function getConfig(cli: Cli, [key = '']: string[], flags: SettingFlags): Promise<Report> {
  checkWhoseSetting(cli, key, flags);
  const value = getConfigValue(await (await openProfileConfig(cli)).read({ withSecrets: true }), key);
  if (value === undefined) {
    throw new CoppiceError(
      ProblemCode.NOT_FOUND,
      `${key} has no value. \`coppice config show\` lists what has.`,
    );
  }
  return { json: { key, value }, lines: [valueText(value)] };
}

/** All else holds for new sessions at once. */
const READ_AT_START = /^gateway(\.|$)/;

export async function setConfig(
  cli: Cli,
  [key = '', value = '']: string[],
  flags: SettingFlags,
): Promise<Report> {
  checkWhoseSetting(cli, key, flags);
  const config = await openProfileConfig(cli);
  await config.set(key, value);
  const when = READ_AT_START.test(key) ? " It holds from the gateway's next start." : '';
  return {
    json: { ...config.settingsPlace, key },
    lines: [`Set ${key} in ${placeText(config.settingsPlace)}.${when}`],
    notes: reachNotes(cli, key),
  };
}

export async function unsetConfig(cli: Cli, [key = '']: string[], flags: SettingFlags): Promise<Report> {
  checkWhoseSetting(cli, key, flags);
  const config = await openProfileConfig(cli);
  const removed = await config.unset(key);
  const place = placeText(config.settingsPlace);
  return {
    json: { ...config.settingsPlace, key, removed },
    lines: [removed ? `Removed ${key} from ${place}.` : `${key} was not set in ${place}.`],
    notes: removed ? reachNotes(cli, key) : [],
  };
}

export async function checkConfig(cli: Cli): Promise<Report> {
  const config = await openProfileConfig(cli);
  await config.read();
  const place = config.isRemote ? placeText(config.settingsPlace) : profileDir(cli.home, cli.profile);
  return { json: { ...config.settingsPlace, ok: true }, lines: [`The files in ${place} have no mistakes.`] };
}

function hasOwnHost({ home, env }: Cli): boolean {
  return Boolean(chosenServer(home, env)?.hostName);
}

function isHostSetting(key: string): boolean {
  return HOST_SETTINGS.includes(namesOfKey(key)[0] ?? '');
}

/** Someone who has a host of their own mostly means that one, which never reads the server's setting. */
function checkWhoseSetting(cli: Cli, key: string, { serverHost }: SettingFlags): void {
  if (serverHost || !isHostSetting(key) || !hasOwnHost(cli)) return;
  throw new UsageError(
    `Each host has its own ${key}. For sessions on this machine, add --local. For those on the server's own host, add --server-host.`,
  );
}

/** Which sessions a change doesn't reach. */
function reachNotes(cli: Cli, key: string): string[] {
  if (!isHostSetting(key)) return localOnlyNotes(cli);
  if (usesRemoteGateway(cli)) return ["It holds on the server's own host. Every other host has its own."];
  // A personal host reads the default profile alone.
  return cli.profile === DEFAULT_PROFILE ? [] : localOnlyNotes(cli);
}

/** A value as `config set` would take it back. */
function valueText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** A line for each setting, under the key that `config get` and `config set` take. */
function settingLines(value: unknown, key = ''): string[] {
  if (value === undefined) return [];
  const isMap = typeof value === 'object' && value !== null && !Array.isArray(value);
  if (!isMap || Object.keys(value).length === 0) return [`${key}: ${valueText(value)}`];
  return Object.entries(value).flatMap(([name, inner]) => settingLines(inner, key ? `${key}.${name}` : name));
}
