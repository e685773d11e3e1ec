import { configPath, setConfigValue } from '@coppice/profile';
import type { Cli, Report } from '../../cli';

/** All else holds for new sessions at once. */
const READ_AT_START = /^gateway(\.|$)/;

export async function run({ home, profile }: Cli, [key = '', value = '']: string[]): Promise<Report> {
  await setConfigValue(home, profile, key, value);
  const path = configPath(home, profile);
  const when = READ_AT_START.test(key) ? " It holds from the gateway's next start." : '';
  return { json: { path, key }, lines: [`Set ${key} in ${path}.${when}`] };
}
