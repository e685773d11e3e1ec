import { configPath } from '@coppice/profile';
import type { Cli, Report } from '../../cli';

export function run({ home, profile }: Cli): Promise<Report> {
  const path = configPath(home, profile);
  return Promise.resolve({ json: { path }, lines: [path] });
}
