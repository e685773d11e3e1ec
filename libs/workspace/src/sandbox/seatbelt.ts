// The sandbox on macOS. It has no network namespaces, so a session's loopback is the machine's, less the ports in use.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { promisify } from 'node:util';
import { AUTORUN_PATTERNS } from '@coppice/tools';
import { launchWatched, type Program } from '../process/command';
import type { Backend, Confined, ConfinedFiles, SessionNetwork } from './backend';
import type { FileRule } from './file-rules';
import { whenConnected } from './route';

/** What ordinary programs need. The keychain, the pasteboard and the service that opens applications are left out. */
const BASE = `(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow file-read*)
(allow file-write* file-ioctl (regex #"^/dev/(null|zero|ptmx|dtracehelper|fd/[0-9]+)$"))
(allow mach-lookup
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.logd")
  (global-name "com.apple.FSEvents")
  (global-name "com.apple.trustd.agent"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))`;

/** A path can be followed through a hidden folder, to what is open below it. */
const THROUGH_HIDDEN_FOLDERS = '(allow file-read-metadata (vnode-type DIRECTORY))';

/** The ports of each session's proxies, which the others mustn't borrow. */
const proxyPorts = new Map<SessionNetwork, Set<number>>();

export const seatbelt: Backend = {
  guardsByName: true,
  replacesTmp: false,
  adviceFor: () => "It needs /usr/bin/sandbox-exec, which doesn't work inside another sandbox.",
  readerPrefix(rules) {
    const profile = [BASE, ...rules.map(fileRuleText), THROUGH_HIDDEN_FOLDERS];
    return ['/usr/bin/sandbox-exec', '-p', profile.join('\n')];
  },
  async openNetwork() {
    const { stdout } = await promisify(execFile)('/usr/sbin/netstat', ['-an', '-p', 'tcp']);
    return new SharedLoopback([...stdout.matchAll(/\.(\d+) +\S+ +LISTEN/g)].map(([, port]) => Number(port)));
  },
};

class SharedLoopback implements SessionNetwork {
  /** Those that listened before any of the session's commands ran. */
  readonly #machinePorts: Set<number>;
  readonly #ownPorts = new Set<number>();

  constructor(machinePorts: readonly number[]) {
    this.#machinePorts = new Set(machinePorts);
    proxyPorts.set(this, this.#ownPorts);
  }

  get isClosed(): boolean {
    return !proxyPorts.has(this);
  }

  async listen(port: number): Promise<Server> {
    // A port is named only to bring one of the machine's in, and here that needs no bridge.
    if (port !== 0) {
      this.#machinePorts.delete(port);
      return createServer();
    }
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const chosen = (server.address() as AddressInfo).port;
    this.#ownPorts.add(chosen);
    return server.once('close', () => this.#ownPorts.delete(chosen));
  }

  async connect(port: number): Promise<Socket> {
    if (this.#closedPorts().includes(port)) throw new Error(`Port ${port} is the machine's.`);
    return whenConnected(connect({ port, host: 'localhost', autoSelectFamily: true }));
  }

  launch(program: Program, files: ConfinedFiles): Promise<Confined> {
    const profile = seatbeltProfile(files, this.#closedPorts());
    return launchWatched({ ...program, argv: ['/usr/bin/sandbox-exec', '-p', profile, ...program.argv] });
  }

  close(): void {
    proxyPorts.delete(this);
  }

  #closedPorts(): number[] {
    const others = [...proxyPorts].flatMap(([network, ports]) => (network === this ? [] : [...ports]));
    return [...this.#machinePorts, ...others];
  }
}

/** The last rule that matches an operation decides it. */
export function seatbeltProfile(
  { rules, projects, userHome, tmp }: ConfinedFiles,
  closedPorts: readonly number[],
): string {
  const inHome = AUTORUN_PATTERNS.filter((pattern) => pattern.startsWith('~/')).map((pattern) =>
    pattern.slice(2),
  );
  const anywhere = AUTORUN_PATTERNS.filter((pattern) => !pattern.startsWith('~/'));
  const guards = projects.map(
    (project) =>
      `(deny file-write* (require-all (subpath ${quote(project)}) (require-not (regex #"/node_modules/")) ` +
      `(require-any ${anywhere.map((pattern) => `(regex #"/${regexOf(pattern)}")`).join(' ')})))`,
  );
  // Otherwise a folder with a guarded name in it could be renamed, filled, and renamed back.
  const parents = projects.flatMap((project) =>
    [...new Set(anywhere.flatMap((pattern) => /^([^/]+)\/./.exec(pattern)?.[1] ?? []))].map(
      (name) => `(deny file-write-create file-write-unlink (literal ${quote(`${project}/${name}`)}))`,
    ),
  );
  return [
    BASE,
    ...closedPorts.map((port) => `(deny network-outbound (remote ip "localhost:${port}"))`),
    `(allow system-socket (socket-domain AF_UNIX))`,
    `(allow network-bind network-inbound (local unix-socket (subpath ${quote(tmp)})))`,
    `(allow network-outbound (remote unix-socket (subpath ${quote(tmp)})))`,
    ...rules.map(fileRuleText),
    THROUGH_HIDDEN_FOLDERS,
    ...guards,
    ...parents,
    ...inHome.map(
      (name) => `(deny file-write* (subpath ${quote(`${userHome}/${name.replace(/\/$/, '')}`)}))`,
    ),
  ].join('\n');
}

function fileRuleText({ path, access }: FileRule): string {
  const filter = `(subpath ${quote(path)})`;
  switch (access) {
    case 'write':
      return `(allow file-read* file-write* ${filter})`;
    case 'read':
      return `(allow file-read* ${filter})\n(deny file-write* ${filter})`;
    case 'none':
      return `(deny file-read* file-write* ${filter})`;
  }
}

/** In either letter case, as the file system takes it. */
function regexOf(pattern: string): string {
  const source = pattern
    .replace(/[a-z]/gi, (letter) => `[${letter.toLowerCase()}${letter.toUpperCase()}]`)
    .replaceAll('.', '\\.')
    .replaceAll('*', '[^/]*');
  return source.endsWith('/') ? `${source.slice(0, -1)}(/|$)` : `${source}$`;
}

function quote(path: string): string {
  return `"${path.replace(/["\\]/g, '\\$&')}"`;
}
