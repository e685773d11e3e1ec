import { configPath, loadProfile, showConfig } from '@coppice/profile';
import type { Cli, Report } from '../../cli';
import { settingLines } from '../../render/config';

export async function run({ home, profile }: Cli): Promise<Report> {
  const config = showConfig((await loadProfile(home, profile)).config);
  return { json: { path: configPath(home, profile), config }, lines: settingLines(config) };
}
