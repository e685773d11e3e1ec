import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { coppiceScript } from '@coppice/profile/gateway-record';

/**
 * The path of a program that npm can't install, such as grpcurl. Without it the caller leaves its test out,
 * and this says so. With TEST_TOOLS=required, as in CI, a missing one is an error.
 */
export function findTool(name: string, { preferred = name } = {}): string | undefined {
  const { PATH = '', TEST_TOOLS } = process.env;
  const dirs = [...PATH.split(delimiter), join(coppiceScript(), '../../.cache/tools/bin')];
  const path = [preferred, name].flatMap((file) => dirs.map((dir) => join(dir, file))).find(existsSync);
  if (path) return path;
  const missing = `${name} is neither on the PATH nor in .cache/tools/bin`;
  if (TEST_TOOLS === 'required') throw new Error(`${missing}.`);
  process.stderr.write(`Left out: the test that needs ${name}. ${missing}.\n`);
  return undefined;
}
