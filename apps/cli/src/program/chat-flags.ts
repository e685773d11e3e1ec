import type { GatewayLink } from '@coppice/client';
import { directoryOn } from '@coppice/client/directory';
import { ApprovalMode, NewSession, type SettingsChange } from '@coppice/protocol';
import type { ToolChoice } from '@coppice/thread';
import { UsageError } from '../failure';
import type { ResumeFlags } from '../resume';
import { type FollowFlags, parseTools, worktreeOf } from './flags';

export interface ChatFlags extends FollowFlags, ResumeFlags {
  readonly session?: string;
  readonly role?: string;
  /** Only `chat` takes several. */
  readonly model?: string | string[];
  readonly attempts?: number;
  readonly check?: string;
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

/** The session that the flags describe, for a command that starts it or saves it for later. */
export async function newSessionOf(link: GatewayLink, flags: ChatFlags): Promise<NewSession> {
  return NewSession.create({
    host: flags.host,
    cwd: await directoryOn(link, flags.host, flags.cwd ?? '.'),
    role: flags.role,
    worktree: worktreeOf(flags),
    settings: settingsOf(flags),
  });
}

export function settingsOf(flags: ChatFlags): SettingsChange {
  return {
    model: modelsOf(flags)[0],
    effort: flags.effort,
    planning: flags.plan,
    codexAccount: flags.codexAccount,
    toolChoice: flags.tools === false ? parseTools('none') : flags.tools,
    approvalMode: flags.approval ?? ApprovalMode.UNSPECIFIED,
  };
}

export function modelsOf({ model = [] }: ChatFlags): string[] {
  return [model].flat();
}

export function asksForAttempts(flags: ChatFlags): boolean {
  return flags.attempts !== undefined || modelsOf(flags).length > 1;
}

/** Refuses the flags for worktrees and attempts that make no sense together. */
export function checkWorktreeFlags(flags: ChatFlags): void {
  const models = modelsOf(flags).length;
  const goesOn = flags.session ?? flags.resume ?? flags.continue;
  const mistakes = asksForAttempts(flags)
    ? [
        flags.steer && "--steer doesn't go with attempts, which are new sessions.",
        flags.fork && 'Attempts are forks already. In place of --fork, use --session.',
        flags.apiKey && models > 1 && '--api-key is for one model. For several, use `coppice login`.',
        (flags.attempts ?? models) < models && `${models} models need at least --attempts ${models}.`,
      ]
    : [
        flags.check && '--check needs --attempts N, or several --model.',
        worktreeOf(flags) &&
          goesOn &&
          'A saved session keeps its directory. For a worktree with its history and files, use --fork ID --worktree.',
        worktreeOf(flags) &&
          flags.fork &&
          (flags.cwd ?? flags.host) &&
          `A fork's worktree has its source's files, so ${flags.cwd ? '--cwd' : '--host'} doesn't go with it.`,
      ];
  const mistake = mistakes.find((each) => typeof each === 'string');
  if (mistake) throw new UsageError(mistake);
}
