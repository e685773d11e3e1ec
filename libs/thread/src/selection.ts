import type { Selection, SessionTool, SettingsChange } from '@coppice/protocol';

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

/** With every tool ticked there is no limit, so those that a server adds later are offered too. */
export function toolChoiceOf(
  tools: readonly SessionTool[],
  ticked: ReadonlySet<string>,
): NonNullable<SettingsChange['toolChoice']> {
  const names = tools.map(({ name }) => name).filter((name) => ticked.has(name));
  return names.length === tools.length
    ? { $case: 'allTools', allTools: true }
    : { $case: 'tools', tools: { names } };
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
