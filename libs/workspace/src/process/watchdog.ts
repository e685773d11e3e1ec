import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { hasErrorCode } from '../files/place';
import { within } from './within';

/** Reading /proc can hang on a process that is stuck in the kernel. */
const SWEEP_LIMIT_MS = 15_000;

/**
 * Reads the id of the command's first process, waits for its stdin to close, and ends the command's processes.
 * They are those of that process group or session, those with the mark ($1) in their environment, and their
 * descendants. Linux is asked through /proc, since slim images have no ps; macOS through ps.
 * A parent is signalled before its children, or it might see them end and exit without cleaning up.
 */
const SCRIPT = String.raw`
read -r leader
read -r _
list() {
  if [ -r /proc/self/stat ]; then
    grep -lsF "$1" /proc/[0-9]*/environ | sed 's|^/proc/\([0-9]*\)/.*|marked \1|'
    cat /proc/[0-9]*/stat | sed 's/ (.*) / /'
  else
    ps -axEww -o pid= -o stat= -o ppid= -o pgid= -o pgid= -o command= |
      MARK="$1=" awk '{ if (index($0, ENVIRON["MARK"])) print "marked", $1; print $1, $2, $3, $4, $5 }'
  fi
}
members() {
  list "$1" | awk -v leader="$leader" -v self=$$ -v known=" $(echo $found) " '
    $1 == "marked" { marked[$2] = 1; next }
    NF < 5 || $2 ~ /^Z/ || $4 == self { next }
    { parent[$1] = $3 }
    $1 in marked || (leader && ($4 == leader || $5 == leader)) || index(known, " " $1 " ") { ours[$1] = 1 }
    function show(pid) { if (shown[pid]++) return; if (parent[pid] in ours) show(parent[pid]); print pid }
    END {
      do {
        grew = 0
        for (pid in parent) if (!(pid in ours) && parent[pid] in ours) grew = ours[pid] = 1
      } while (grew)
      for (pid in ours) { show(pid); if (pid != leader && parent[pid] != leader) strays = 1 }
      exit strays
    }'
}
found=
found=$(members "$1")
strays=$?
if [ -n "$found" ]; then
  kill -s TERM $found
  for pause in 0.01 0.02 0.07 0.2 0.3 0.4; do
    sleep $pause
    found=$(members "$1")
    [ -n "$found" ] || break
  done
fi
for try in 1 2 3 4 5; do
  [ -n "$found" ] || break
  kill -s KILL -- "-$leader" $found
  found=$(members "$1")
done
[ -z "$leader" ] || kill -s KILL -- "-$leader"
exit $strays
`;

/** A shell that outlives the host just long enough to end one command's processes. */
export interface Watchdog {
  /** To be put in the command's environment, where it follows children that leave the process group. */
  readonly mark: Readonly<Record<string, string>>;
  guard(leaderPid: number): void;
  /** Does what the host's death would do. True if there were processes besides the leader and its children. */
  sweep(): Promise<boolean>;
}

export async function startWatchdog(): Promise<Watchdog> {
  // The name is unique, not the value, so that a command of a nested host carries both marks.
  const name = `TOOL_CALL_${randomBytes(12).toString('hex')}`;
  const child = spawn('/bin/sh', ['-c', SCRIPT, 'coppice-watchdog', name], {
    cwd: '/',
    detached: true,
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}`, LC_ALL: 'C' },
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  await once(child, 'spawn');
  const exited = new Promise((resolve) => child.once('exit', resolve));
  let leader: number | undefined;
  // Writing fails only if someone has killed the watchdog, which `sweep` makes up for.
  child.stdin.on('error', () => undefined);
  return {
    mark: { [name]: '1' },
    guard(leaderPid) {
      leader = leaderPid;
      child.stdin.write(`${leaderPid}\n`);
    },
    async sweep() {
      child.stdin.end();
      await within(SWEEP_LIMIT_MS, exited);
      if (child.exitCode === null && leader !== undefined) killGroup(leader, 'SIGKILL');
      return child.exitCode === 1;
    },
  };
}

export function killGroup(leaderPid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-leaderPid, signal);
  } catch (error) {
    if (!hasErrorCode(error, 'ESRCH', 'EPERM')) throw error;
  }
}
