import { required } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { openGateway } from '../../gateway';
import { tokenJson } from '../../json/tokens';

export async function run(cli: Cli, [name = '']: string[]): Promise<Report> {
  const link = await openGateway(cli);
  // Not repeated: a second try would say that there is no such token.
  const { token, stoppedSchedules } = await link.client.tokens.revokeToken({ name });
  return {
    json: { ...tokenJson(required(token, 'the token')), stoppedSchedules },
    lines: [
      `Revoked the token "${name}".`,
      ...stoppedSchedules.map((schedule) => `Stopped its schedule ${schedule}.`),
    ],
  };
}
