import {
  ApprovalMode,
  EFFORTS,
  QueueMode,
  type QueueModes,
  SettingsChange,
  splitEffort,
} from '@coppice/protocol';
import { checkBytes, checkEnum, invalid, overLimit, quote } from './invalid';

const MAX_NAME_BYTES = 256;
const MAX_TOOLS = 1000;

/** Returns the change with any `:effort` moved from the model's name to its own field. */
export function checkSettings(settings: SettingsChange = SettingsChange.create()): SettingsChange {
  checkEnum('The approval mode', ApprovalMode, settings.approvalMode);
  checkBytes("The model's name", settings.model ?? '', MAX_NAME_BYTES);
  checkBytes("The Codex account's id", settings.codexAccount ?? '', MAX_NAME_BYTES);
  const tools = settings.toolChoice?.$case === 'tools' ? settings.toolChoice.tools.names : [];
  if (tools.length > MAX_TOOLS) throw overLimit(`A session can have up to ${MAX_TOOLS} tools.`);
  for (const name of tools) checkBytes("A tool's name", name, MAX_NAME_BYTES);

  const named = settings.model === undefined ? undefined : splitEffort(settings.model.trim());
  const effort = settings.effort?.toLowerCase() ?? named?.effort;
  if (effort && !EFFORTS.some((known) => known === effort))
    throw invalid(`${quote(effort)} isn't an effort. Use ${EFFORTS.join(', ')}.`);
  return { ...settings, model: named?.model, effort };
}

export function checkCostLimit(maxCostUsd: number): void {
  if (!Number.isFinite(maxCostUsd) || maxCostUsd < 0)
    throw invalid('A cost limit is a number of US dollars, or 0 for none.');
}

export function checkQueueModes(modes: QueueModes | undefined): void {
  if (!modes) return;
  checkEnum('The steering mode', QueueMode, modes.steering);
  checkEnum('The follow-up mode', QueueMode, modes.followUp);
}
