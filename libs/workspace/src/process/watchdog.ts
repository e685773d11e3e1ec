import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { killGroup, Shell } from './shell';
import { within } from './within';

/** Reading /proc can hang on a process that is stuck in the kernel. */
const SWEEP_LIMIT_MS = 15_000;
/** Up to so many, asking after each new process is quicker than reading all of the machine's. */
const FEW_PROCESSES = 64;

/**
 * Defines `sweep`, which ends a command's processes, and fails if any was a stray.
 * They are those of the process group or session $leader, those with the mark ($1) in their environment, and their
 * descendants. Linux is asked through /proc, since slim images have no ps; macOS through ps.
 * A parent is signalled before its children, or it might see them end and exit without cleaning up.
 */
const SCRIPT = String.raw`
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
sweep() {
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
  return $strays
} >/dev/null 2>&1
`;

/** A shell that is lent to one command, and outlives the host just long enough to end that command's processes. */
export interface Watchdog {
  /** To be put in the command's environment, where it follows children that leave the process group. */
  readonly mark: Readonly<Record<string, string>>;
  guard(leaderPid: number): void;
  /** Does what the host's death would do. True if there were processes besides the leader and its children. */
  sweep(): Promise<boolean>;
}

export function startWatchdog(): Watchdog {
  // The name is unique, not the value, so that a command of a nested host carries both marks.
  const name = `TOOL_CALL_${randomBytes(12).toString('hex')}`;
  const shell = Shell.take({ PATH: `/usr/bin:/bin:${process.env.PATH}`, LC_ALL: 'C' });
  // If the host dies, the shell reads the end of its stdin and exits, which runs the trap.
  shell.tell(`${SCRIPT} leader=; trap 'sweep ${name}' EXIT`);
  const startedBefore = countStartedProcesses();
  let leader: number | undefined;
  let sweeping: Promise<boolean> | undefined;
  const sweep = async (): Promise<boolean> => {
    if (leader !== undefined && haveAllEndedSince(leader, startedBefore)) {
      shell.tell('trap - EXIT');
      shell.release();
      return false;
    }
    const { exitCode } = shell.finishWith(`trap - EXIT; sweep ${name}`);
    // Someone may have killed the watchdog.
    const code = await within(
      SWEEP_LIMIT_MS,
      exitCode.catch(() => undefined),
    );
    if (code === undefined && leader !== undefined) killGroup(leader, 'SIGKILL');
    return code === 1;
  };
  return {
    mark: { [name]: '1' },
    guard(leaderPid) {
      leader = leaderPid;
      shell.tell(`leader=${leaderPid}`);
    },
    sweep: () => (sweeping ??= sweep()),
  };
}

/**
 * Whether no process is left of all that the machine has started since `firstPid`. Linux gives out ids in order, so
 * they lie between that id and the latest. False where that isn't certain: on another system, or after many starts,
 * when the ids may have wrapped around.
 */
function haveAllEndedSince(firstPid: number, startedBefore: number): boolean {
  const lastPid = (): number => numberIn('/proc/sys/kernel/ns_last_pid', /(\d+)/);
  const count = lastPid() - firstPid + 1;
  const areFew = (processes: number): boolean => processes > 0 && processes <= FEW_PROCESSES;
  return (
    areFew(count) &&
    areFew(countStartedProcesses() - startedBefore) &&
    Array.from({ length: count }, (_, index) => firstPid + index).every(
      (pid) => !existsSync(`/proc/${pid}`),
    ) &&
    // One may have started another just before it ended.
    lastPid() === firstPid + count - 1
  );
}

function countStartedProcesses(): number {
  return numberIn('/proc/stat', /^processes (\d+)/m);
}

/** NaN where the system has no such file. */
function numberIn(path: string, pattern: RegExp): number {
  try {
    return Number(pattern.exec(readFileSync(path, 'latin1'))?.[1]);
  } catch {
    return NaN;
  }
}
