import { LIMITS, type Session, SessionKind, type ToolSet } from '@coppice/protocol';
import type { Toolbox } from '@coppice/tools';

/** Both what the model is offered and what is run, so no prompt can get round it. */
export function allowedTools(toolbox: Toolbox, { selection, kind, spawn }: Session): ToolSet {
  const mayOnlyLook = selection?.planning || kind === SessionKind.SIDE;
  const maySpawn = (spawn?.depth ?? 0) < LIMITS.spawnDepth;
  const names = (mayOnlyLook ? toolbox.harmlessNames : toolbox.names).filter(
    (name) => (selection?.tools?.names.includes(name) ?? true) && (maySpawn || name !== 'task'),
  );
  return { names };
}
