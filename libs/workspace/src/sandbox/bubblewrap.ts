// The sandbox on Linux. One idle process holds a session's network namespace, and each command joins it.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, closeSync, constants, readFileSync } from 'node:fs';
import type { Server, Socket } from 'node:net';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { required } from '@coppice/protocol';
import { type Program, WRAPPER } from '../process/command';
import { killGroup } from '../process/shell';
import { within } from '../process/within';
import type { Backend, Confined, ConfinedFiles, SessionNetwork } from './backend';
import { type GuardOrders, HOLDER, type HolderReply, type ToHolder } from './holder';
import { hasLandlockForSockets, onlySocketsIn } from './machine-sockets';
import { planMounts, planReaderMounts } from './mounts';
import { namespaceEnded, Processes } from './processes';
import { SECCOMP_FILTER } from './seccomp';

const TERM_GRACE_MS = 1000;
const START_TRIES = 3;
const STARTED = 'sandbox-started';
const STRAYS_EXIT_CODE = 97;
const CAP_SYS_ADMIN = 21n;
/** After the command's own four. */
const [ARGS_FD, INFO_FD, SECCOMP_FD, FIRST_MOUNT_FD] = [4, 5, 6, 7];

/**
 * A descriptor that Coppice inherited could lead out of the sandbox, so all are closed. At the end, any process but
 * bubblewrap's and this shell is one that the command left. Only this shell's own group is signalled: the probe runs
 * it before anything is known to confine it.
 */
const CONFINED_WRAPPER = `
echo ${STARTED} >&2
exec 2>/dev/null
for fd in /proc/self/fd/*; do fd=\${fd##*/}; ((fd < 4)) || eval "exec $fd>&-"; done
${WRAPPER}
set -- /proc/[0-9]*
(($# <= 2)) || { kill -s TERM 0; sleep 0.2; exit ${STRAYS_EXIT_CODE}; }
`;

interface Programs {
  readonly bwrap: string;
  readonly nsenter: string;
  readonly bash: string;
  /** Root can make namespaces without one, and so keeps its access to other users' files. */
  readonly needsUserNamespace: boolean;
}

export function bubblewrap(hostPath: string): Backend {
  let findingPerl: Promise<string | undefined> | undefined;
  return {
    guardsByName: false,
    replacesTmp: true,
    adviceFor,
    async openNetwork() {
      const programs = findPrograms(hostPath);
      return NetworkNamespace.open(programs, await (findingPerl ??= findPerlForLandlock(hostPath)));
    },
    readerPrefix(rules, cwd) {
      const { bwrap, needsUserNamespace } = findPrograms(hostPath);
      return [bwrap, ...isolation(needsUserNamespace), ...planReaderMounts(rules), '--chdir', cwd, '--'];
    },
  };
}

function isolation(needsUserNamespace: boolean): string[] {
  const rootCapabilities = ['CAP_DAC_OVERRIDE', 'CAP_FOWNER', 'CAP_CHOWN'].flatMap((name) => [
    '--cap-add',
    name,
  ]);
  return [
    ...['--unshare-pid', '--unshare-ipc', '--die-with-parent', '--new-session', '--cap-drop', 'ALL'],
    ...(needsUserNamespace ? ['--unshare-user'] : rootCapabilities),
  ];
}

async function findPerlForLandlock(hostPath: string): Promise<string | undefined> {
  try {
    const perl = findProgram('perl', hostPath);
    return (await hasLandlockForSockets(perl)) ? perl : undefined;
  } catch {
    return undefined;
  }
}

function findPrograms(hostPath: string): Programs {
  const capabilities = /^CapEff:\s*(\w+)/m.exec(readFileSync('/proc/self/status', 'utf8'))?.[1];
  const isAdmin = ((BigInt(`0x${capabilities}`) >> CAP_SYS_ADMIN) & 1n) === 1n;
  const find = (name: string): string => findProgram(name, hostPath);
  return { bwrap: find('bwrap'), nsenter: find('nsenter'), bash: find('bash'), needsUserNamespace: !isAdmin };
}

/** The system's copy comes first, since a project's folders are often on the PATH, and commands can write there. */
function findProgram(name: string, hostPath: string): string {
  const onPath = hostPath.split(':').filter((folder) => folder.startsWith('/'));
  for (const folder of [...['/usr/bin', '/bin'].filter((system) => onPath.includes(system)), ...onPath]) {
    try {
      accessSync(join(folder, name), constants.X_OK);
      return join(folder, name);
    } catch {
      continue;
    }
  }
  throw new Error(`${name} isn't installed`);
}

function adviceFor(failure: string): string {
  const reads = (path: string, pattern: RegExp): boolean => {
    try {
      return pattern.test(readFileSync(path, 'utf8'));
    } catch {
      return false;
    }
  };
  if (/^bwrap isn't installed|Unknown option/.test(failure))
    return 'Install or update the package bubblewrap, as with `sudo apt install bubblewrap`.';
  if (failure.startsWith("nsenter isn't installed")) return 'Install the package util-linux.';
  if (reads('/.dockerenv', /^/) || reads('/run/.containerenv', /^/))
    return 'In a container it needs `--security-opt` with seccomp=unconfined, apparmor=unconfined and systempaths=unconfined.';
  if (reads('/proc/sys/kernel/apparmor_restrict_unprivileged_userns', /^1/))
    return "AppArmor keeps bubblewrap from making namespaces. Give it a profile: `echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap && sudo systemctl reload apparmor`.";
  return 'It needs user namespaces: see the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone.';
}

class NetworkNamespace implements SessionNetwork {
  readonly #programs: Programs;
  /** Set where Landlock can keep commands from sockets. */
  readonly #perl: string | undefined;
  readonly #holder: ChildProcess;
  readonly #waiting = new Map<number, (reply: HolderReply, handle: unknown) => void>();
  #holderPid = 0;
  #lastId = 0;

  private constructor(programs: Programs, perl: string | undefined) {
    this.#programs = programs;
    this.#perl = perl;
    // A command may have closed the folders in which the holder has to look for guarded files.
    const asOwner = ['--unshare-user', '--cap-add', 'CAP_DAC_OVERRIDE'];
    const namespaces = ['--unshare-net', ...(programs.needsUserNamespace ? asOwner : [])];
    this.#holder = spawn(
      programs.bwrap,
      [...namespaces, '--dev-bind', '/', '/', process.execPath, '-e', HOLDER],
      {
        cwd: '/',
        env: {},
        detached: true,
        stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
      },
    );
    this.#holder.on('message', (reply: HolderReply, handle) => this.#waiting.get(reply.id)?.(reply, handle));
    this.#holder.on('error', () => undefined);
    const complaint = text(required(this.#holder.stderr ?? undefined, 'stderr'));
    void complaint.then((error) => {
      for (const [id, answer] of this.#waiting)
        answer({ id, error: error.trim() || 'bwrap ended' }, undefined);
    });
  }

  static async open(programs: Programs, perl: string | undefined): Promise<NetworkNamespace> {
    const namespace = new NetworkNamespace(programs, perl);
    await namespace.#replyTo(0);
    return namespace;
  }

  get isClosed(): boolean {
    return !this.#holder.connected;
  }

  listen(port: number): Promise<Server> {
    return this.#ask({ listen: port }) as Promise<Server>;
  }

  connect(port: number): Promise<Socket> {
    return this.#ask({ connect: port }) as Promise<Socket>;
  }

  setGuardOrders(guard: string, orders: GuardOrders | undefined): void {
    this.#tell({ guard, orders });
  }

  close(): void {
    if (!this.isClosed) this.#holder.disconnect();
  }

  /** A path can vanish between its listing and its mount, as a socket does. The command hasn't begun by then. */
  async launch(program: Program, files: ConfinedFiles): Promise<Confined> {
    for (let tries = 1; ; tries++) {
      const started = await this.#tryLaunch(program, files);
      if (typeof started !== 'string') return started;
      if (tries === START_TRIES) throw new Error(`The sandbox couldn't start the command. ${started}`);
    }
  }

  /** Returns bubblewrap's complaint if it fails. */
  async #tryLaunch({ argv, cwd, env }: Program, files: ConfinedFiles): Promise<Confined | string> {
    const { bwrap, nsenter, bash, needsUserNamespace } = this.#programs;
    const mounts = planMounts(files, env['PATH'] ?? '', FIRST_MOUNT_FD);
    const variables = Object.entries(env).flatMap(([name, value]) =>
      value === undefined ? [] : ['--setenv', name, value],
    );
    // Through a pipe, since anyone can read a command line. The variables wait until then too: LD_PRELOAD is one.
    const options = [
      ...isolation(needsUserNamespace),
      ...(SECCOMP_FILTER ? ['--seccomp', String(SECCOMP_FD)] : []),
      ...mounts.args,
      ...variables,
      ...['--chdir', cwd, '--info-fd', String(INFO_FD)],
    ];
    const joining = [
      '-t',
      String(this.#holderPid),
      '-n',
      ...(needsUserNamespace ? ['-U', '--preserve-credentials'] : []),
    ];
    // The session's other commands can open sockets wherever this one can write.
    const writable = files.rules.filter(({ access }) => access === 'write').map(({ path }) => path);
    const landlock = this.#perl ? onlySocketsIn(['/tmp', ...writable], this.#perl) : [];
    const child = spawn(
      nsenter,
      [
        ...joining,
        bwrap,
        '--args',
        String(ARGS_FD),
        ...landlock,
        bash,
        '-pc',
        CONFINED_WRAPPER,
        'sh',
        ...argv,
      ],
      {
        cwd: '/',
        env: {},
        detached: true,
        stdio: [
          'ignore',
          ...Array<'pipe'>(FIRST_MOUNT_FD - 1).fill('pipe'),
          ...mounts.inputs.map((input) => (typeof input === 'number' ? input : 'pipe')),
        ],
      },
    );
    const pipe = (fd: number): Readable & Writable => (child.stdio as unknown[])[fd] as Readable & Writable;
    const send = (fd: number, content: string | Buffer): unknown =>
      pipe(fd)
        .on('error', () => undefined)
        .end(content);
    for (const input of mounts.inputs) if (typeof input === 'number') closeSync(input);
    await once(child, 'spawn');
    const exited = new Promise((resolve) => child.once('exit', resolve));
    send(ARGS_FD, options.map((option) => `${option}\0`).join(''));
    send(SECCOMP_FD, SECCOMP_FILTER ?? '');
    mounts.inputs.forEach((input, index) => typeof input === 'string' && send(FIRST_MOUNT_FD + index, input));
    const initPid = text(pipe(INFO_FD)).then(
      (info) => Number(/"child-pid": (\d+)/.exec(info)?.[1]),
      () => NaN,
    );
    void initPid.then((started) => started > 1 && this.#tell({ started }));
    // Nothing else is awaited: Node discards the output of a child that exits before the caller listens.
    const complaint = await complaintIn(pipe(2));
    if (complaint !== undefined) return complaint;

    const isRunning = (): boolean => child.exitCode === null && child.signalCode === null;
    const processes = new Processes(initPid, isRunning);
    return {
      child,
      async sweep() {
        const pid = await initPid;
        const wasRunning = isRunning();
        if (wasRunning && pid > 1) killGroup(pid, 'SIGTERM');
        await within(TERM_GRACE_MS, exited);
        // The kernel ends all the others with the namespace's first process.
        if (isRunning() && pid > 1) killGroup(pid, 'SIGKILL');
        await within(TERM_GRACE_MS, exited);
        child.kill('SIGKILL');
        // bubblewrap exits with the wrapper, a moment before the kernel has ended what the command left.
        if (child.exitCode !== 0) await namespaceEnded(pid);
        return wasRunning || child.exitCode === STRAYS_EXIT_CODE;
      },
      listeningPorts: () => processes.listeningPorts(),
      writtenBytes: (folder) => processes.writtenBytes(folder),
    };
  }

  #tell(message: ToHolder): void {
    if (!this.isClosed) this.#holder.send(message);
  }

  #ask(request: { listen: number } | { connect: number }): Promise<unknown> {
    if (this.isClosed) return Promise.reject(new Error("The sandbox's network has closed."));
    const id = ++this.#lastId;
    this.#tell({ id, ...request });
    return this.#replyTo(id);
  }

  #replyTo(id: number): Promise<unknown> {
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, ({ error, pid }, handle) => {
        this.#waiting.delete(id);
        this.#holderPid = pid ?? this.#holderPid;
        if (error === undefined) resolve(handle);
        else reject(new Error(error));
      });
    });
  }
}

/** Undefined once the wrapper runs. */
function complaintIn(stderr: Readable): Promise<string | undefined> {
  let said = '';
  return new Promise((resolve) => {
    stderr.on('data', (chunk: Buffer) => (said += chunk.toString()).includes(STARTED) && resolve(undefined));
    stderr.once('close', () => resolve(said.trim() || 'bwrap ended without a word.'));
  });
}
