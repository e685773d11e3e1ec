import { stopGateway } from '@coppice/client/launch';
import type { Cli, Report } from '../../cli';
import { UsageError } from '../../failure';
import { NOT_RUNNING } from '../../gateway-state';

export async function run({ home, env }: Cli): Promise<Report> {
  if (env['COPPICE_GATEWAY']?.trim()) {
    throw new UsageError(
      "A remote gateway can't be stopped from here. Unset COPPICE_GATEWAY to stop this home's own.",
    );
  }
  const stopped = await stopGateway(home);
  const what = stopped?.mode === 'stack' ? 'the stack' : 'the gateway';
  return {
    json: { ...NOT_RUNNING, stopped: stopped !== undefined },
    lines: [
      stopped ? `Stopped ${what}. Unfinished runs go on at its next start.` : 'The gateway was not running.',
    ],
  };
}
