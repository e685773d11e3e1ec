import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SessionHandle } from '@coppice/client';
import { expect, test } from 'vitest';
import { Dice } from '../chaos/dice';
import { call } from '../support/agent-script';
import { commitFiles, filesIn, git, gitState, putFiles } from '../support/project';

const STEPS = Number(process.env.FILE_STEPS ?? 30);
const SEED = Number(process.env.FILE_SEED ?? 1);
/** `d` is at times a file, a symlink or a folder. */
const PATHS = ['a', 'b b', 'src/é', 'src/deep/c', 'd', 'd/e'];
const START = { a: 'one\r\n', 'src/é': '\0\x01binary', '.gitattributes': '* text=auto\n' };

const isNested = (one, other) => one.startsWith(`${other}/`) || other.startsWith(`${one}/`);
const contentOf = (file) => file?.replace(/^\d+ /, '');

/** The files as they should be, and every change that the session has made to them. */
class Model {
  changes = [];

  constructor(files) {
    this.files = files;
  }

  set(path, file) {
    if (file === undefined) delete this.files[path];
    else this.files[path] = file;
  }

  change(path, after, isRewind = false) {
    if (this.files[path] !== after) this.changes.push({ path, before: this.files[path], after, isRewind });
    this.set(path, after);
  }

  /** Undoes the changes from this one on. Without `force`, a file that holds anything of the person's stays. */
  rewind(from, force) {
    const later = this.changes.slice(from);
    for (const path of new Set(later.map((change) => change.path))) {
      const [first, ...rest] = later.filter((change) => change.path === path);
      let [last, hasPersonsWork] = [first, false];
      for (const next of rest) {
        const follows = [last.after, last.isRewind ? last.before : last.after].map(contentOf);
        const startsAfresh = !next.isRewind && contentOf(next.before) === contentOf(first.before);
        hasPersonsWork = !startsAfresh && (hasPersonsWork || !follows.includes(contentOf(next.before)));
        last = next;
      }
      const isUntouched = this.files[path] === last.after;
      if (!isUntouched && last.after === first.before) continue;
      if (force || (isUntouched && !hasPersonsWork)) this.change(path, first.before, true);
    }
  }
}

/** A call, and what it does to the model. Undefined if the dice chose something that can't be done now. */
function randomCall(dice, model, text) {
  const { files } = model;
  const [path, other] = [dice.pick(PATHS), dice.pick(PATHS)];
  const isPlain = /^\d/.test(files[path] ?? '');
  const mode = isPlain ? files[path].slice(0, 3) : '644';
  const isFree = (wanted) => !Object.keys(files).some((each) => isNested(each, wanted));
  const makeRoom = (wanted) => `{ rmdir '${wanted}'; mkdir -p "$(dirname '${wanted}')"; } 2>/dev/null;`;
  const bash = (command, changes) => {
    for (const [each, file] of Object.entries(changes)) model.change(each, file);
    return call('bash', { command });
  };
  switch (dice.pick(['edit', 'write', 'binary', 'remove', 'rename', 'mode', 'link'])) {
    case 'edit': {
      const oldText = /one|v\d+/.exec(isPlain && !files[path].includes('\0') ? files[path] : '')?.[0];
      if (oldText) model.change(path, files[path].replace(oldText, text));
      return oldText && call('edit', { path, oldText, newText: text });
    }
    case 'write':
      if (files[path] || !isFree(path) || path === 'd') return undefined;
      model.change(path, `644 ${text}\n`);
      return call('write', { path, content: `${text}\n` });
    case 'binary':
      if (!isFree(path) || (files[path] && !isPlain)) return undefined;
      return bash(`${makeRoom(path)} printf '\\0\\377${text}\\r\\n' > '${path}'`, {
        [path]: `${mode} \0\xff${text}\r\n`,
      });
    case 'remove':
      return files[path] && bash(`rm '${path}'`, { [path]: undefined });
    case 'rename':
      if (!files[path] || path === other || !isFree(other)) return undefined;
      return bash(`${makeRoom(other)} mv -T '${path}' '${other}'`, {
        [other]: files[path],
        [path]: undefined,
      });
    case 'mode': {
      const wanted = dice.pick(['600', '755', '640', '644']);
      return isPlain && bash(`chmod ${wanted} '${path}'`, { [path]: wanted + files[path].slice(3) });
    }
    default:
      return isFree(path) && bash(`${makeRoom(path)} ln -sfT ${text} '${path}'`, { [path]: `-> ${text}` });
  }
}

export function testFileProperty(world) {
  test.each(['repository', 'plain folder'])(
    'in a %s, the files are what a simple model says after each step',
    async (kind) => {
      world.configure({ tools: { longCommandSeconds: 3600 } });
      const dice = new Dice(SEED, kind);
      const cwd = world.newDirectory();
      putFiles(cwd, START);
      if (kind === 'repository') {
        commitFiles(cwd, { stashed: 'old' });
        putFiles(cwd, { stashed: 'new' });
        git(cwd, 'stash');
        putFiles(cwd, START);
      }
      const gitBefore = kind === 'repository' && gitState(cwd);
      const model = new Model(filesIn(cwd, { modes: true }));
      const session = await world.converse({ cwd });
      const { tree } = new SessionHandle(world.link, session.id);
      /** Each has an entry, and how many changes there were at the moment that it stands for. */
      const points = [{ entryId: 0, from: 0 }];
      const log = [];

      for (let step = 0; step < STEPS; step++) {
        const roll = dice.between(1, 100);
        if (roll <= 50) {
          const calls = [1, 2, 3].map((index) => randomCall(dice, model, `v${step}${index}`)).filter(Boolean);
          log.push(calls.map((each) => JSON.stringify(each.arguments)));
          if (calls.length > 0) world.model.callTools(calls);
          world.model.replyWith('Done');
          await session.turn('go on');
          await session.caughtUp();
          points.push({ entryId: session.session.leafId, from: model.changes.length });
        } else if (roll <= 62) {
          const path = dice.pick(['a', 'b b', 'own']);
          const mode = /^\d+/.exec(model.files[path] ?? '')?.[0];
          log.push(`the person writes ${path}`);
          if (!mode) rmSync(join(cwd, path), { force: true });
          writeFileSync(join(cwd, path), `person${step}`);
          model.set(path, `${mode ?? '644'} person${step}`);
        } else if (roll <= 68) {
          log.push('a branch');
          await tree.navigate({ entryId: dice.pick(points.filter(({ isUndo }) => !isUndo)).entryId });
        } else if (roll <= 70) {
          log.push('the index is deleted');
          rmSync(join(world.cluster.env.HOME, '.cache/coppice/changes'), { recursive: true, force: true });
        } else {
          const isUndo = roll > 90 && points.at(-1).isUndo;
          const [{ entryId, from }, force] = [isUndo ? points.at(-1) : dice.pick(points), dice.percent(40)];
          log.push(`a rewind to ${entryId}${force ? ', by force' : ''}`);
          const before = model.changes.length;
          model.rewind(from, force);
          const { undoEntryId } = await tree.rewind({ entryId, force, apply: true });
          if (undoEntryId) points.push({ entryId: undoEntryId, from: before, isUndo: true });
        }
        expect(filesIn(cwd, { modes: true }), log.join('\n')).toEqual(model.files);
      }
      expect(kind === 'repository' && gitState(cwd)).toEqual(gitBefore);
      expect(readdirSync(cwd).includes('.git')).toBe(kind === 'repository');
    },
  );
}
