import { configPath, createProfile, requireProfile } from '@coppice/profile';
import type { Cli, Report } from '../../cli';

export async function run({ home, profile }: Cli): Promise<Report> {
  await requireProfile(home, profile);
  // The default profile has no folder until it needs one, and whoever asks for this path is about to write there.
  await createProfile(home, profile);
  const path = configPath(home, profile);
  return { json: { path }, lines: [path] };
}
