import { pages } from '@coppice/client';
import type { RoleChoice } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { openGateway } from '../../gateway';
import { table } from '../../render/table';

export async function run(cli: Cli): Promise<Report> {
  const { profile } = cli;
  const link = await openGateway(cli);
  const roles: RoleChoice[] = [];
  for await (const page of pages(link, ({ profiles }, cursor) => profiles.listRoles({ profile, cursor })))
    roles.push(...page.roles);
  return {
    json: { roles: roles.map((role) => ({ ...role, problem: role.problem || null })) },
    lines: table(
      ['ROLE', 'FROM', 'DESCRIPTION'],
      roles.map((role) => [
        role.name,
        role.builtIn ? 'built in' : 'profile',
        role.problem || role.description,
      ]),
    ),
  };
}
