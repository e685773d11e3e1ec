import { describeError, FileChange } from '@coppice/protocol';
import { checkStaysMasked, maskedDiff } from '@coppice/tools';
import type { Plan, ToolContext } from '../tool';
import { type Place, showPath } from './place';
import { isSame, MAX_FILE_BYTES, readWholeFile, type WholeFile } from './regular-file';
import { countMissingFolders, fileLocks, NEW_FILE_MODE, saveFile } from './save-file';
import { storeChange } from './store-change';

export interface Change {
  readonly content: Buffer;
  /** What the model is told once the file is saved. */
  readonly summary: string;
}

/** `change` gets the file as it is at that moment, or undefined if there is none. It passes the model's text through `unmask`. */
export function planChange(
  place: Place,
  context: ToolContext,
  change: (
    before: Buffer | undefined,
    name: string,
    unmask: (text: string) => string,
  ) => Change | Promise<Change>,
): Plan {
  const { cwd, masker } = context;
  const name = showPath(place.real, cwd);
  async function compute(): Promise<Change & { old: WholeFile | undefined; diff: () => string }> {
    const old = await readWholeFile(place.real);
    const oldText = old?.content.toString() ?? '';
    let written = '';
    const unmask = (text: string): string => {
      const restored = masker.restore(text, oldText);
      written += restored;
      return restored;
    };
    let changed: Change;
    try {
      changed = await change(old?.content, name, unmask);
    } catch (cause) {
      throw new Error(masker.withKeysIn(oldText).mask(describeError(cause)), { cause });
    }
    if (changed.content.length > MAX_FILE_BYTES) {
      throw new Error(`${name} would be over the limit of ${MAX_FILE_BYTES} bytes. Use bash.`);
    }
    checkStaysMasked(masker, {
      path: place.real,
      before: oldText,
      after: changed.content.toString(),
      written,
    });
    return { ...changed, old, diff: () => maskedDiff(masker, name, old?.content, changed.content) };
  }
  return {
    access: { kind: 'write', places: [place] },
    mayChangeSomething: true,
    rehearse: () => fileLocks.runExclusive(place.real, async () => (await compute()).diff),
    run: (io) =>
      fileLocks.runExclusive(place.real, async () => {
        const { old, content, summary, diff } = await compute();
        const unrecorded = context.whyUnrecorded(place.real);
        const fileChanges = [
          unrecorded
            ? FileChange.create({ path: name, unrecorded })
            : await storeChange((version) => io.saveBlob([version]), masker, {
                path: name,
                before: old && { ...old, isLink: false },
                after: { content, mode: old?.mode ?? NEW_FILE_MODE, isLink: false },
                newFolders: old ? 0 : await countMissingFolders(place.real),
              }),
        ];
        // First, so that the change can be rewound even if this host dies before its result is stored.
        await io.recordChanges(fileChanges);
        if (!isSame(old, await readWholeFile(place.real)))
          throw new Error(`Something else has just changed ${name}. Nothing was done; read it again.`);
        io.signal.throwIfAborted();
        await saveFile(place.real, content);
        return { text: summary, diff: diff(), fileChanges };
      }),
  };
}
