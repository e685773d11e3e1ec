import type { Selection, SettingsChange } from '@coppice/protocol';

export function changeSelection(selection: Selection, change: SettingsChange): Selection {
  const { toolChoice } = change;
  const chosenTools =
    toolChoice?.$case === 'tools' ? { names: [...new Set(toolChoice.tools.names)].sort() } : undefined;
  return {
    model: change.model ?? selection.model,
    effort: change.effort ?? selection.effort,
    planning: change.planning ?? selection.planning,
    tools: toolChoice ? chosenTools : selection.tools,
    codexAccount: (change.codexAccount ?? selection.codexAccount) || undefined,
  };
}

export function sameTools(a: Selection, b: Selection): boolean {
  return a.tools?.names.join() === b.tools?.names.join();
}

export function sameSelection(a: Selection, b: Selection): boolean {
  return (
    a.model === b.model &&
    a.effort === b.effort &&
    a.planning === b.planning &&
    a.codexAccount === b.codexAccount &&
    sameTools(a, b)
  );
}
