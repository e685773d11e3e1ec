import { pages } from '@coppice/client';
import type { Cli, Report } from '../../cli';
import { openGateway } from '../../gateway';

export async function run(cli: Cli): Promise<Report> {
  const link = await openGateway(cli);
  const names: string[] = [];
  for await (const page of pages(link, ({ profiles }, cursor) => profiles.listProfiles({ cursor })))
    names.push(...page.profiles.map(({ name }) => name));
  return { json: { profiles: names.map((name) => ({ name })) }, lines: names };
}
