import { configPath, unsetConfigValue } from '@coppice/profile';
import type { Cli, Report } from '../../cli';

export async function run({ home, profile }: Cli, [key = '']: string[]): Promise<Report> {
  const removed = await unsetConfigValue(home, profile, key);
  const path = configPath(home, profile);
  return {
    json: { path, key, removed },
    lines: [removed ? `Removed ${key} from ${path}.` : `${key} was not set in ${path}.`],
  };
}
