import { ApprovalMode, type SettingsChange } from '@coppice/protocol';
import type { ToolChoice } from '@coppice/thread';
import type { ResumeFlags } from '../resume';
import { type FollowFlags, parseTools } from './flags';

export interface ChatFlags extends FollowFlags, ResumeFlags {
  readonly session?: string;
  readonly role?: string;
  readonly model?: string;
  readonly apiKey?: string;
  readonly codexAccount?: string;
  readonly effort?: string;
  readonly approval?: ApprovalMode;
  readonly tools?: ToolChoice | false;
  readonly attach?: string[];
  readonly steer?: boolean;
  readonly maxSteps?: number;
  readonly maxCost?: number;
  readonly unattended?: boolean;
  readonly plan?: boolean;
  readonly submissionId?: string;
}

export function settingsOf(flags: ChatFlags): SettingsChange {
  return {
    model: flags.model,
    effort: flags.effort,
    planning: flags.plan,
    codexAccount: flags.codexAccount,
    toolChoice: flags.tools === false ? parseTools('none') : flags.tools,
    approvalMode: flags.approval ?? ApprovalMode.UNSPECIFIED,
  };
}
