import type { Plan } from '../tool';
import { type Place, showPath } from './place';
import { readWholeFile } from './regular-file';
import { saveFile } from './save-file';
import { unifiedDiff } from './unified-diff';

const MAX_FILE_BYTES = 16 * 1024 * 1024;

export interface Change {
  readonly content: Buffer;
  /** What the model is told once the file is saved. */
  readonly summary: string;
}

const lastChanges = new Map<string, Promise<unknown>>();

/** `change` gets the file as it is at that moment, or undefined if there is none. */
export function planChange(
  place: Place,
  cwd: string,
  change: (before: Buffer | undefined, name: string) => Change | Promise<Change>,
): Plan {
  const name = showPath(place.real, cwd);
  async function compute(): Promise<Change & { diff: () => string }> {
    const before = await readWholeFile(place.real, MAX_FILE_BYTES);
    const changed = await change(before, name);
    if (changed.content.length > MAX_FILE_BYTES) {
      throw new Error(`${name} would be over the limit of ${MAX_FILE_BYTES} bytes. Use bash.`);
    }
    return { ...changed, diff: () => unifiedDiff(name, before, changed.content) };
  }
  return {
    access: { kind: 'write', places: [place] },
    mayChangeSomething: true,
    rehearse: () => inTurn(place.real, async () => (await compute()).diff),
    run: ({ signal }) =>
      inTurn(place.real, async () => {
        const { content, summary, diff } = await compute();
        signal.throwIfAborted();
        await saveFile(place.real, content);
        return { text: summary, diff: diff() };
      }),
  };
}

/** Sessions take turns at a file, so that none saves over what another has just changed. */
async function inTurn<Value>(path: string, work: () => Promise<Value>): Promise<Value> {
  const turn = (lastChanges.get(path) ?? Promise.resolve()).then(work, work);
  lastChanges.set(path, turn);
  try {
    return await turn;
  } finally {
    if (lastChanges.get(path) === turn) lastChanges.delete(path);
  }
}
