import { configPath, requireProfile } from '@coppice/profile';
import type { Cli, Report } from '../../cli';

export async function run({ home, profile }: Cli): Promise<Report> {
  await requireProfile(home, profile);
  const path = configPath(home, profile);
  return { json: { path }, lines: [path] };
}
