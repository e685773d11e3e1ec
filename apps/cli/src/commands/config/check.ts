import { configPath, loadProfile } from '@coppice/profile';
import type { Cli, Report } from '../../cli';

export async function run({ home, profile }: Cli): Promise<Report> {
  const { dir } = await loadProfile(home, profile);
  return {
    json: { path: configPath(home, profile), ok: true },
    lines: [`The files in ${dir} have no mistakes.`],
  };
}
