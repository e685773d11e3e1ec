// The build replaces this module with its values.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const locate = createRequire(import.meta.url).resolve;
// A browser hashes what it has parsed, and that has no carriage returns.
const join = (...names: string[]): string =>
  names.map((name) => readFileSync(locate(name), 'utf8').replaceAll('\r', '')).join('\n');

export const SCRIPT = join('./viewer.js');
export const STYLE = join('@coppice/markup/markup.css', './viewer.css');
