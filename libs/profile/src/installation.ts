import { existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { VERSION } from '@coppice/protocol';

export interface Build {
  readonly version: string;
  /** When the server's bundle was built or installed. It orders two builds of one version. */
  readonly builtAtMs: number;
}

/** The `coppice` script of the installation that this code belongs to, whether bundled or run from source. */
export function coppiceScript(): string {
  const start = dirname(fileURLToPath(import.meta.url));
  for (let dir = start; ; dir = dirname(dir)) {
    const script = join(dir, 'bin', 'coppice.js');
    if (existsSync(script)) return script;
    if (dir === dirname(dir)) throw new Error(`No folder above ${start} holds bin/coppice.js`);
  }
}

export function installedBuild(): Build {
  const bundle = statSync(join(coppiceScript(), '../../dist/server.cjs'), { throwIfNoEntry: false });
  return { version: VERSION, builtAtMs: Math.floor(bundle?.mtimeMs ?? 0) };
}

export function isNewerBuild(build: Build, other: Build): boolean {
  if (build.version === other.version) return build.builtAtMs > other.builtAtMs;
  const [parts, otherParts] = [releaseOf(build), releaseOf(other)];
  const differing = parts.findIndex((part, index) => part !== otherParts[index]);
  if (differing === -1) return build.builtAtMs > other.builtAtMs;
  return (parts[differing] ?? 0) > (otherParts[differing] ?? 0);
}

function releaseOf({ version }: Build): number[] {
  return version.split(/[.+-]/, 3).map(Number);
}
