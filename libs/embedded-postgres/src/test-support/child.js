import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { bundleScript } from '@coppice/testing/bundle-script';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Runs a script in a process of its own, where this library's exports are in scope. */
export async function startChild(script, { watchedDisk } = {}) {
  const imports = "import { acquireLock, openEmbeddedPostgres } from '../index';";
  const NODE_OPTIONS = watchedDisk ? `--require ${JSON.stringify(here('watched-disk.cjs'))}` : '';
  const child = spawn(process.execPath, [await bundleScript(imports + script, import.meta.url)], {
    stdio: ['pipe', 'pipe', 'inherit'],
    env: { ...process.env, NODE_OPTIONS, DISK_CONTROL_DIR: watchedDisk },
  });
  const exited = once(child, 'exit');
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    lines,
    nextLine: async () => (await lines.next()).value,
    exited,
    proceed: () => child.stdin.write('\n'),
    async kill() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}
