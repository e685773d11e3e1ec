// A read-only mount doesn't keep a command from a Unix socket. Those that exist are hidden. From Linux 7.1, Landlock
// also refuses those that are opened later.
import { execFile } from 'node:child_process';
import { lstatSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { isWithin } from '@coppice/tools';

/** Besides /run and /tmp, where daemons open theirs. A hidden folder also hides a socket that comes later. */
const SOCKET_FOLDERS = `
  /var/snap/lxd/common /var/snap/microk8s/common/run /var/lib/lxd /var/lib/incus /var/lib/mysql
  /nix/var/nix/daemon-socket .docker/run .docker/desktop .colima .lima .local/share/containers/podman/machine
  .1password .pm2 .emacs.d/server`
  .trim()
  .split(/\s+/);

/** The first version of Landlock that knows LANDLOCK_ACCESS_FS_RESOLVE_UNIX. */
const LANDLOCK_VERSION = 9;

/**
 * Node can't make a system call, and Perl is nearly everywhere that git is. The calls are landlock_create_ruleset,
 * landlock_add_rule and landlock_restrict_self. Any ruleset forbids moves between folders unless it grants them.
 */
const RESTRICT = `
my ($moves, $sockets) = (1 << 13, 1 << 16);
my $handled = pack 'Q', $moves | $sockets;
(my $rules = syscall 444, $handled, 8, 0) >= 0 or die "Landlock: $!\\n";
sub grant {
  opendir my $folder, $_[1] or return;
  my $rule = pack 'Ql', $_[0], fileno $folder;
  syscall(445, $rules, 1, $rule, 0) == 0 or die "Landlock: $!\\n";
}
grant $moves, '/';
grant $sockets, shift while $ARGV[0] ne '--';
syscall(446, $rules, 0) == 0 or die "Landlock: $!\\n";
shift;
exec @ARGV;
`;

export async function hasLandlockForSockets(perl: string): Promise<boolean> {
  const asked = promisify(execFile)(perl, ['-e', 'pack "Q"; print syscall 444, 0, 0, 1'], { env: {} });
  return Number((await asked.catch(() => undefined))?.stdout) >= LANDLOCK_VERSION;
}

/** What to put before a command, so that it reaches only its own sockets and those in these folders. */
export function onlySocketsIn(folders: readonly string[], perl: string): string[] {
  // With -t, Perl loads nothing that the session's variables name.
  return [perl, '-tXe', RESTRICT, '--', ...folders, '--'];
}

/**
 * The paths to hide, before symlinks. The kernel lists the sockets that were bound on this network, and a container is
 * given others as mounts. The session's own are on another network, and stay within reach.
 */
export function machineSockets(projects: readonly string[], userHome: string): string[] {
  const listed = (table: string, pattern: RegExp): string[] =>
    orUndefined(() => readFileSync(table, 'utf8'))
      ?.split('\n')
      .flatMap((line) => pattern.exec(line)?.[1] ?? []) ?? [];
  const bound = listed('/proc/net/unix', /^\S+:(?: +\S+){6} ([^@].*)$/);
  const mounted = listed('/proc/self/mountinfo', /^\S+ \S+ \S+ \S*sock\S* (\S+)/);
  const statOf = (path: string): ReturnType<typeof lstatSync> =>
    orUndefined(() => lstatSync(path, { throwIfNoEntry: false }));
  const sockets = [...new Set([...bound, ...mounted])]
    .flatMap((name) => (name.startsWith('/') ? [name] : projects.map((project) => resolve(project, name))))
    .filter((path) => !isWithin('/run', path) && statOf(path)?.isSocket());
  return [...sockets, ...SOCKET_FOLDERS.map((folder) => resolve(userHome, folder)).filter(statOf)];
}

function orUndefined<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
