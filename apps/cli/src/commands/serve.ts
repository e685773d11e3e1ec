import type { Report } from '../cli';
import { UsageError } from '../failure';

/** The launcher gives `coppice serve` to the server's bundle, so this is reached only after a flag. */
export function run(): Promise<Report> {
  return Promise.reject(new UsageError('`serve` has to come first, as in: coppice serve embedded'));
}
