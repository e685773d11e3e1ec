import type { Config } from '@coppice/profile';
import type { ApprovalMode, QueueModes } from '@coppice/protocol';
import { checkQueueModes } from '../validation/settings';

/** The modes that were asked for, and the profile's where none was. */
export function modesOver(
  config: Pick<Config, 'approval' | 'steeringMode' | 'followUpMode'>,
  approvalMode: ApprovalMode | undefined,
  modes: QueueModes | undefined,
): { approvalMode: ApprovalMode; queueModes: QueueModes } {
  checkQueueModes(modes);
  return {
    approvalMode: approvalMode || config.approval,
    queueModes: {
      steering: modes?.steering || config.steeringMode,
      followUp: modes?.followUp || config.followUpMode,
    },
  };
}
