import type { Cli, Report } from '../../cli';
import { openGateway } from '../../gateway';

export async function run(cli: Cli, [name = '']: string[]): Promise<Report> {
  const link = await openGateway(cli);
  const { created } = await link.call(({ profiles }) => profiles.createProfile({ name }));
  const outcome = created ? `Created the profile "${name}".` : `The profile "${name}" is there already.`;
  return { json: { name, created }, lines: [`${outcome} Use it with --profile ${name}.`] };
}
