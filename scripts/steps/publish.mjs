import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';

const ENTRY_POINTS = ['cli.cjs', 'chat.cjs', 'sdk.js', 'server.cjs', 'dashboard.html'];
/** Lists the current build. It also keeps `npm pack` from shipping the chunks of older ones. */
const MANIFEST = '.npmignore';
const KEEP_RETIRED_MS = 7 * 24 * 3600 * 1000;

/** The names of the files of the build that was published last. */
export function publishedFiles(dist) {
  const manifest = join(dist, MANIFEST);
  return existsSync(manifest) ? (readFileSync(manifest, 'utf8').match(/(?<=^!).+/gm) ?? []) : [];
}

/**
 * Updates `dist` under processes that run from it. They see the old build or the new, and the old one's lazy
 * chunks stay for a week. The time of server.cjs is the build's id, so it moves only when the server's code does.
 */
export function publish(files, dist) {
  mkdirSync(dist, { recursive: true });
  const now = new Date();
  for (const name of publishedFiles(dist)) {
    if (!files.has(name) && existsSync(join(dist, name))) utimesSync(join(dist, name), now, now);
  }

  const chunks = [...files.keys()].filter((name) => !ENTRY_POINTS.includes(name));
  for (const name of [...chunks, ...ENTRY_POINTS]) replaceIfChanged(join(dist, name), files.get(name));
  replaceIfChanged(
    join(dist, MANIFEST),
    ['*', ...[...files.keys()].map((name) => `!${name}`), ''].join('\n'),
  );

  for (const name of readdirSync(dist).filter((name) => /\.(c?js|css|svg)/.test(name) && !files.has(name))) {
    const retiredAtMs = statSync(join(dist, name), { throwIfNoEntry: false })?.mtimeMs;
    if (now - retiredAtMs > KEEP_RETIRED_MS) rmSync(join(dist, name), { force: true });
  }
}

function replaceIfChanged(path, contents) {
  if (existsSync(path) && readFileSync(path).equals(Buffer.from(contents))) return;
  const draft = `${path}.${process.pid}`;
  writeFileSync(draft, contents);
  renameSync(draft, path);
}
