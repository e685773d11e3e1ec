import { LIMITS, ToolStatus } from '@coppice/protocol';
import { liveOutput } from '../output/live-output';
import { OutputBuffer } from '../output/output-buffer';
import { presentOutput } from '../output/present-output';
import type { Outcome } from '../tool';
import type { CallIo } from '../toolbox-contract';
import { type CommandSpec, describeEnding, runCommand } from './command';

export async function runToOutcome(
  spec: Omit<CommandSpec, 'signal' | 'onOutput'>,
  io: CallIo,
): Promise<Outcome> {
  const output = new OutputBuffer(LIMITS.attachmentBytes);
  const showLive = liveOutput((text) => io.onOutput(text));
  const ending = await runCommand({
    ...spec,
    signal: io.signal,
    onOutput(chunk) {
      output.append(chunk);
      showLive(chunk);
    },
  });
  const succeeded = ending.kind === 'exited' && ending.code === 0;
  const notes = succeeded ? [] : [describeEnding(ending)];
  if (ending.leftProcesses) {
    notes.push('Processes that it left running were ended. To keep one, run it with background: true.');
  }
  const failure = ending.kind === 'stopped' ? ToolStatus.STOPPED : ToolStatus.ERROR;
  return {
    ...(await presentOutput(output.contents(), notes, io)),
    status: succeeded ? ToolStatus.OK : failure,
  };
}
