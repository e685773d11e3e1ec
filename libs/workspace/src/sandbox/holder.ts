// The program of the idle process that holds a session's network namespace on Linux. It is given as text, since the
// host may be bundled in any way.

/** A guard's work, as the holder finishes it if the host dies first. */
export interface GuardOrders {
  readonly root: string;
  /** Sources of regular expressions, in any letter case: for guarded paths, and for those guarded only as symlinks. */
  readonly guarded: string;
  readonly guardedLinks: string;
  readonly skippedNames: readonly string[];
  readonly maxFolders: number;
  /** The guarded paths that may stay, each with its target if it is a symlink. */
  readonly settled: readonly (readonly [string, string])[];
  /** What hasn't changed since this time may stay too. */
  readonly oldBeforeMs: number;
  readonly keepIn: string;
}

export type ToHolder =
  /** It answers these two with a socket that was made in the namespace. */
  | { readonly id: number; readonly listen: number }
  | { readonly id: number; readonly connect: number }
  /** The first process of a command. */
  | { readonly started: number }
  /** Without orders, that guard has finished. */
  | { readonly guard: string; readonly orders: GuardOrders | undefined };

export interface HolderReply {
  readonly id: number;
  readonly pid?: number;
  readonly error?: string;
}

/** It ends when the host does, after it has seen the commands end and moved out the guarded files that they left. */
export const HOLDER = String.raw`
const [fs, net, path] = ['fs', 'net', 'path'].map((name) => require('node:' + name));
const guards = new Map();
let commands = [];
const attempt = (work) => { try { return work(); } catch {} };
const isAlive = (pid) => /\) [^ZX] [^)]*$/.test(attempt(() => fs.readFileSync('/proc/' + pid + '/stat', 'utf8')));

process.on('error', () => undefined);
process.on('message', ({ id, listen, connect, started, guard, orders }) => {
  const fail = (error) => process.send({ id, error: error.message });
  const give = (handle) => process.send({ id }, handle, () => handle.close?.());
  if (started) commands = [...commands.filter(isAlive), started];
  else if (orders) guards.set(guard, orders);
  else if (guard) guards.delete(guard);
  else if (connect) net.connect({ port: connect, host: 'localhost', autoSelectFamily: true }).pause().on('error', fail).on('connect', function () { give(this); });
  else net.createServer().on('error', fail).listen(listen, '127.0.0.1', function () { give(this); });
});
process.on('disconnect', async () => {
  if (guards.size === 0) return;
  let polls = 0;
  do await new Promise((resolve) => setTimeout(resolve, 50));
  while (commands.some(isAlive) && ++polls < 200);
  guards.forEach(finishGuard);
  process.exit();
});
process.send({ id: 0, pid: process.pid });

function finishGuard({ root, guarded, guardedLinks, skippedNames, maxFolders, settled, oldBeforeMs, keepIn }) {
  const [names, links] = [guarded, guardedLinks].map((source) => new RegExp(source, 'is'));
  const targets = new Map(settled);
  const folders = [root];
  for (const folder of folders) {
    for (const entry of attempt(() => fs.readdirSync(folder, { withFileTypes: true })) ?? []) {
      const at = path.join(folder, entry.name);
      const isLink = entry.isSymbolicLink();
      if (!names.test(at) && !(isLink && links.test(at))) {
        if (entry.isDirectory() && !skippedNames.includes(entry.name) && folders.length < maxFolders) folders.push(at);
        continue;
      }
      attempt(() => {
        if (targets.get(at) === (isLink ? fs.readlinkSync(at) : '')) return;
        if ([at, folder].every((each) => fs.lstatSync(each).ctimeMs < oldBeforeMs)) return;
        if (fs.realpathSync(folder) !== folder) return;
        fs.mkdirSync(keepIn, { recursive: true, mode: 0o700 });
        const kept = path.join(fs.mkdtempSync(keepIn + '/'), entry.name);
        attempt(() => fs.renameSync(at, kept));
        if (fs.lstatSync(at, { throwIfNoEntry: false })) {
          fs.cpSync(at, kept, { recursive: true, verbatimSymlinks: true });
          fs.rmSync(at, { recursive: true });
        }
        if (targets.get(at)) fs.symlinkSync(targets.get(at), at);
      });
    }
  }
}
`;
