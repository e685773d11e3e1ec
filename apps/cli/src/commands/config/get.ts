import { getConfigValue, loadProfile } from '@coppice/profile';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { valueText } from '../../render/config';

export async function run({ home, profile }: Cli, [key = '']: string[]): Promise<Report> {
  const value = getConfigValue((await loadProfile(home, profile)).config, key);
  if (value === undefined) {
    throw new CoppiceError(
      ProblemCode.NOT_FOUND,
      `${key} has no value. \`coppice config show\` lists what has.`,
    );
  }
  return { json: { key, value }, lines: [valueText(value)] };
}
