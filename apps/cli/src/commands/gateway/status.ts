import type { Cli, Report } from '../../cli';
import { readGatewayState } from '../../gateway-state';
import { gatewayLines } from '../../render/gateway';

export async function run(cli: Cli): Promise<Report> {
  const state = await readGatewayState(cli);
  return { json: state, lines: gatewayLines(state) };
}
