import { required } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { openGateway } from '../../gateway';
import { tokenJson } from '../../json/tokens';

interface CreateFlags {
  readonly profile?: string;
  readonly profiles?: readonly string[];
  readonly readOnly?: boolean;
}

export async function run(cli: Cli, [name = '']: string[], flags: CreateFlags): Promise<Report> {
  const link = await openGateway(cli);
  // Whoever writes --profile here means a limit, and must not get a token for everything.
  const profiles = [...(flags.profiles ?? []), ...(flags.profile ? [flags.profile] : [])];
  // Not repeated: a second try would find the name taken.
  const response = await link.client.tokens.createToken({ name, profiles, readOnly: flags.readOnly });
  const token = required(response.token, 'the token');
  const scope = token.profiles.join(', ') || 'all profiles';
  return {
    json: { ...tokenJson(token), token: response.secret },
    lines: [response.secret],
    notes: [
      `The token "${name}" may ${token.readOnly ? 'only read' : 'read and work'} in ${scope}. Use it as COPPICE_TOKEN. It can't be shown again.`,
    ],
  };
}
