export { type CommandTarget, commandTargetOf, storedSession } from './client';
export {
  NO_ATTEMPTS,
  parseAttemptsArgument,
  parseForkArgument,
  parseWorktreeArgument,
  turnNamed,
  requireWorktree,
} from './files';
export { lastReplyText, movedLines, moveWarnings, reloadText, SESSION_USAGE } from './session';
export { APPROVAL_NOTES, EFFORT_NAMES, switchToModel, switchToTools } from './settings';
export * from './table';
export { goalChangeNamed } from './work';
