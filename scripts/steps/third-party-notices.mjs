// The licences of the packages that dist/ holds code of. Most of them require that a copy comes with their notice.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './root.mjs';

const NOTICES = 'THIRD-PARTY-NOTICES.txt';
/** Vite's list for the dashboard: see its config. */
const DASHBOARD_LIST = 'licenses.json';
const PACKAGE_FOLDER = /^[^:]*node_modules\/(?:@[^/]+\/)?[^/]+/;
const NOTICE_FILE = /^(licen[cs]e|copying|notice|third-?party)(?!.*\.[cm]?js$)/i;
const HEADING = `Coppice's build holds code of the packages below, each under its own licence.
This software is based in part on the work of the Independent JPEG Group.`;

/** The bundler doesn't see these two, whose WebAssembly an `assets.ts` reads. */
const folders = new Set(['node_modules/quickjs-wasi', 'node_modules/@cwasm/jpeg-turbo']);

/** An esbuild plugin that notes the packages of a bundle. */
export const notePackages = {
  name: 'note packages',
  setup(bundler) {
    bundler.initialOptions.metafile = true;
    bundler.onEnd(({ metafile }) => {
      const inputs = Object.values(metafile?.outputs ?? {}).flatMap((output) => Object.keys(output.inputs));
      for (const folder of inputs.flatMap((path) => PACKAGE_FOLDER.exec(path) ?? [])) folders.add(folder);
    });
  },
};

/** Adds the notices to the files of a finished build. */
export function withNotices(files) {
  const packages = [...[...folders].map(readPackage), ...JSON.parse(files.get(DASHBOARD_LIST))];
  // Many share one text, as all of AWS's do.
  const titlesByText = new Map();
  for (const { name, version, identifier = 'see below', text = '' } of packages)
    titlesByText.set(text, new Set(titlesByText.get(text)).add(`${name} ${version} (${identifier})`));
  const sections = [...titlesByText].map(([text, titles]) => `${[...titles].sort().join('\n')}\n\n${text}`);
  files.delete(DASHBOARD_LIST);
  const text = [HEADING, ...sections.sort()].join(`\n\n${'='.repeat(80)}\n`);
  return files.set(NOTICES, `${text}\n`);
}

function readPackage(folder) {
  const read = (name) => readFileSync(join(root, folder, name), 'utf8').trim();
  const { name, version, license, author, repository } = JSON.parse(read('package.json'));
  const texts = readdirSync(join(root, folder), { withFileTypes: true })
    .filter((entry) => entry.isFile() && NOTICE_FILE.test(entry.name))
    .map((entry) => read(entry.name));
  const origin = [author?.name ?? author, repository?.url ?? repository].filter(Boolean).join(', ');
  const text =
    texts.join('\n\n') ||
    `The package names its licence, and has no file with its text. It comes from: ${origin}`;
  return { name, version, identifier: license, text };
}
