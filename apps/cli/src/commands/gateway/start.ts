import type { Cli, Report } from '../../cli';
import { openGateway } from '../../gateway';
import { run as showStatus } from './status';

export async function run(cli: Cli): Promise<Report> {
  await openGateway(cli);
  return showStatus(cli);
}
