import type { AddressInfo } from 'node:net';
import { type Environment, userDir } from '@coppice/profile';
import { required } from '@coppice/protocol';
import { classifyPath, isWithin } from '@coppice/tools';
import type { CommandPaths } from '../approval/command-paths';
import { withoutProgramsIn } from '../git/read-only';
import type { CommandSpec, Launched } from '../process/command';
import type { Backend, Confined, SessionNetwork } from './backend';
import { bubblewrap } from './bubblewrap';
import { ConnectionGate, domainPatterns, type DomainRules, type GateOptions } from './connections';
import { Denials } from './denials';
import {
  entersFolder,
  type FileRule,
  fileRules,
  type FileScope,
  type Found,
  GlobMatches,
  guardedQuery,
  inOrder,
  ruleFor,
} from './file-rules';
import { FolderIndex, type Listed } from './folder-index';
import {
  machineTmpEntries,
  machineTmpEntry,
  SandboxFolders,
  type SessionFolders,
  withOwnFolders,
} from './folders';
import { linkedGitFolders } from './git-folders';
import { NewFileGuards } from './new-file-guard';
import { BridgedPorts, PublishedPorts } from './ports';
import { probeSandbox } from './probe';
import { serveProxy, withProxy } from './proxy';
import { type ReaderPrefix, Readers } from './readers';
import { seatbelt } from './seatbelt';
import { type CleanUps, Shared } from './shared';

/** The user may install what was missing. */
const PROBE_AGAIN_MS = 3000;
/** A network with no command in it holds nothing but a process, and an index only saves a walk. */
const NETWORK_IDLE_MS = 30_000;
const INDEX_IDLE_MS = 10 * 60_000;

export interface SandboxedSession extends FileScope {
  readonly sessionId: string;
  /** The session that a person works in. Its agents share its loopback and its temporary folder. */
  readonly rootSessionId: string;
  readonly folders: SessionFolders;
}

/** One call of `bash`, as the sandbox needs to know it. */
export interface SandboxedCall extends SandboxedSession {
  readonly commandPaths: readonly CommandPaths[];
  /** Unset for a job. */
  readonly ask: GateOptions['ask'];
}

/** What to add to a command's spec. */
export interface Confinement {
  readonly launch: NonNullable<CommandSpec['launch']>;
  /** Where the user can open a job's servers. */
  readonly urls: () => Promise<string[]>;
}

interface OpenNetwork {
  readonly network: SessionNetwork;
  readonly bridges: BridgedPorts;
}

/** By where the programs and the folders are. A process can so have its answer before it has a host. */
const probes = new Map<string, Promise<string>>();

/** Runs commands confined. The host has one, which all sessions share. */
export class Sandbox {
  readonly guards: NewFileGuards = new NewFileGuards();
  readonly #backend: Backend | undefined;
  readonly #folders: SandboxFolders;
  readonly #networks = new Shared<Promise<OpenNetwork>>(
    NETWORK_IDLE_MS,
    (opening) => void closeNetwork(opening),
  );
  readonly #indexes = new Shared<FolderIndex>(INDEX_IDLE_MS, (index) => index.forgetAll());
  readonly #domainRules = new Shared<DomainRules>(0, () => undefined);
  readonly #globs = new GlobMatches((root) => this.#indexes.peek(root));
  readonly #readers = new Readers();
  readonly #probeKey: string;

  constructor(hostEnv: Environment) {
    const backends: Partial<Record<string, Backend>> = {
      linux: bubblewrap(hostEnv['PATH'] ?? ''),
      darwin: seatbelt,
    };
    this.#backend = backends[process.platform];
    this.#folders = new SandboxFolders(hostEnv);
    this.#probeKey = JSON.stringify([hostEnv['PATH'], this.#folders.movedOut]);
  }

  /** Why the sandbox doesn't work on this machine, and what to do about it. Empty if it works. */
  problem(): Promise<string> {
    const probing = probes.get(this.#probeKey) ?? this.#probe();
    probes.set(this.#probeKey, probing);
    return probing;
  }

  foldersOf(rootSessionId: string, cwd: string): Promise<SessionFolders> {
    return this.#folders.of(rootSessionId, cwd);
  }

  /** For the file tools, so that a path in /tmp means to them what it means to the session's commands. */
  pathOnMachine(path: string, cwd: string, { tmp }: SessionFolders): string {
    const isOwn =
      this.#backend?.replacesTmp &&
      cwd !== '/tmp' &&
      /^\/tmp\/[^/]/.test(path) &&
      !machineTmpEntry(path, tmp);
    return isOwn ? tmp + path.slice('/tmp'.length) : path;
  }

  confine(call: SandboxedCall): Confinement {
    let published: PublishedPorts | undefined;
    return {
      launch: (spec) => this.#launch(call, spec, (ports) => (published = ports)),
      urls: async () => (await published?.urls()) ?? [],
    };
  }

  /** Runs a tool whose programs read at and below `roots`. The call has been judged, so those are open to it. */
  read<Result>(
    session: SandboxedSession,
    roots: readonly string[],
    env: Environment,
    work: (prefix?: ReaderPrefix) => Promise<Result>,
  ): Promise<Result> {
    return this.#readers.read(roots, () => this.#confineReader(session, roots, env), work);
  }

  /** Call it once the session's commands have ended. */
  async endSession(sessionId: string): Promise<void> {
    this.#networks.close(sessionId);
    await this.#folders.removeTmp(sessionId);
  }

  async close(): Promise<void> {
    await probes.get(this.#probeKey);
    this.#networks.closeAll();
    this.#indexes.closeAll();
  }

  async #probe(): Promise<string> {
    if (!this.#backend) return `There is no sandbox for ${process.platform}.`;
    const problem = await probeSandbox(this.#backend, () => this.#folders.makeRoot());
    if (problem) setTimeout(() => probes.delete(this.#probeKey), PROBE_AGAIN_MS).unref();
    else this.#folders.removeUnused().catch(() => undefined);
    return problem;
  }

  async #launch(
    call: SandboxedCall,
    spec: CommandSpec,
    onPublished: (ports: PublishedPorts) => void,
  ): Promise<Launched> {
    const problem = await this.problem();
    if (problem || !this.#backend) throw new Error(`The command wasn't run. ${problem}`);
    if (classifyPath(spec.cwd, call.known) === 'own')
      throw new Error(
        "The session's directory is in Coppice's home, which the sandbox hides. Use unsandboxed.",
      );
    const cleanUps: CleanUps = [];
    const cleanUp = async (): Promise<void> => {
      for (const each of cleanUps.splice(0).reverse()) await each();
    };
    try {
      const { confined, denials, gate, network } = await this.#start(this.#backend, call, spec, cleanUps);
      if (!call.ask && confined.listeningPorts) {
        const ports = new PublishedPorts(network, confined.listeningPorts.bind(confined));
        cleanUps.push(() => ports.close());
        onPublished(ports);
      }
      confined.child.stdout?.on('data', (chunk: Buffer) => denials.read(chunk));
      return {
        child: confined.child,
        sweep: async () => {
          // Before the processes end: their counts of written bytes can show that a new file isn't theirs.
          if (!call.ask || spec.signal.aborted) await this.guards.check();
          return confined.sweep();
        },
        isWaitingForPerson: () => gate.asking !== undefined,
        async finish(hasFailed) {
          if (gate.asking)
            denials.add(
              `The command ended while the user was being asked about ${gate.asking}. If they allow it, run it again.`,
              { advisesUnsandboxed: false },
            );
          await cleanUp();
          denials.finish(hasFailed);
        },
      };
    } catch (error) {
      await cleanUp();
      throw error;
    }
  }

  /** Whatever it opens, it adds to `cleanUps`. */
  async #start(
    backend: Backend,
    call: SandboxedCall,
    spec: CommandSpec,
    cleanUps: CleanUps,
  ): Promise<{ confined: Confined; denials: Denials; gate: ConnectionGate; network: SessionNetwork }> {
    const { folders, writable, known, policy, ask } = call;
    await this.#readers.admitCommand([...writable, folders.tmp, folders.caches], cleanUps);
    const query = guardedQuery(call);
    const indexes = this.#useIndexes(call, cleanUps);
    const [{ network, bridges }, guarded, gitFolders] = await Promise.all([
      this.#openNetwork(backend, call.rootSessionId, cleanUps),
      Promise.all(indexes.map((index) => index.find(query))),
      linkedGitFolders(spec.cwd),
    ]);
    const domainRules = this.#domainRules.use(call.sessionId, () => ({ allow: [], deny: [] }), cleanUps);
    Object.assign(domainRules, { allow: domainPatterns(policy.allow), deny: domainPatterns(policy.deny) });
    const [userRules, listener, ownEnv] = await Promise.all([
      fileRules(call, foundIn(indexes, guarded, gitFolders), this.#globs),
      network.listen(0),
      withOwnFolders(spec.env, folders.caches, backend.replacesTmp ? '/tmp' : folders.tmp),
      bridges.update(domainRules.allow),
    ]);

    const hidden = userRules.filter(({ access }) => access === 'none').map(({ path }) => path);
    const denials = new Denials((text) => spec.onOutput(Buffer.from(text)), !ask, hidden, known.programPaths);
    const named = call.commandPaths.flatMap(({ paths }) =>
      paths.filter(({ use, exists }) => exists && use !== 'none'),
    );
    for (const { place } of named) {
      const rule = ruleFor(place.real, userRules);
      if (rule?.access === 'none') denials.addHidden(rule.path);
    }
    const gate = new ConnectionGate({ rules: domainRules, ask });
    const proxyPort = (listener.address() as AddressInfo).port;
    cleanUps.push(
      serveProxy(listener, {
        gate,
        network,
        env: spec.env,
        onBlocked: (note) => denials.add(note, { advisesUnsandboxed: false }),
      }),
    );

    let confined: Confined | undefined = undefined;
    for (const [position, index] of indexes.entries()) {
      const finish = await this.guards.start({
        index,
        query,
        network,
        before: guarded[position] ?? [],
        keepIn: this.#folders.movedOut,
        env: withoutProgramsIn(writable, spec.env),
        isJob: !ask,
        writtenBytes: async () => (await confined?.writtenBytes?.(index.root)) ?? NaN,
        onNote: (note) => denials.add(note),
      });
      cleanUps.push(finish);
    }

    const needed = [...writable, ...gitFolders, ...known.userHomes, ...(spec.env['PATH'] ?? '').split(':')];
    const read = named.filter(({ use }) => use !== 'write').map(({ place }) => place.real);
    confined = await network.launch(
      { ...spec, env: withProxy(ownEnv, proxyPort, domainRules) },
      {
        rules: inOrder([...userRules, ...ownRules(folders)]),
        projects: writable,
        userHome: userDir(spec.env),
        tmp: folders.tmp,
        machineTmp: backend.replacesTmp
          ? await machineTmpEntries([...needed, folders.root], read, folders.tmp)
          : [],
      },
    );
    return { confined, denials, gate, network };
  }

  async #confineReader(
    session: SandboxedSession,
    roots: readonly string[],
    env: Environment,
  ): Promise<ReaderPrefix> {
    const backend = required(this.#backend, 'the sandbox of a running command');
    const cleanUps: CleanUps = [];
    const query = guardedQuery(session);
    const indexes = this.#useIndexes(session, cleanUps);
    const [guarded, gitFolders] = await Promise.all([
      Promise.all(indexes.map((index) => index.find(query))),
      Promise.all(roots.map(linkedGitFolders)),
    ]);
    for (const release of cleanUps) release();
    const userRules = await fileRules(session, foundIn(indexes, guarded, gitFolders.flat()), this.#globs);
    const programs = (env['PATH'] ?? '').split(':').filter((folder) => isWithin('/run', folder));
    const rules = inOrder([
      ...[...userRules, ...ownRules(session.folders)]
        .filter(({ path }) => !roots.includes(path))
        .map(({ path, access }): FileRule => ({ path, access: access === 'none' ? 'none' : 'read' })),
      ...[...roots, ...programs].map((path): FileRule => ({ path, access: 'read' })),
    ]);
    return (cwd) => backend.readerPrefix(rules, cwd);
  }

  #useIndexes({ writable, known }: FileScope, cleanUps: CleanUps): FolderIndex[] {
    return (this.#backend?.guardsByName ? [] : writable).map((root) =>
      this.#indexes.use(root, () => new FolderIndex(root, (folder) => entersFolder(folder, known)), cleanUps),
    );
  }

  async #openNetwork(backend: Backend, sessionId: string, cleanUps: CleanUps): Promise<OpenNetwork> {
    const isBroken = await this.#networks.peek(sessionId)?.then(
      ({ network }) => network.isClosed,
      () => true,
    );
    if (isBroken) this.#networks.close(sessionId);
    const open = async (): Promise<OpenNetwork> => {
      const network = await backend.openNetwork();
      return { network, bridges: new BridgedPorts(network) };
    };
    return this.#networks.use(sessionId, open, cleanUps);
  }
}

function foundIn(indexes: readonly FolderIndex[], guarded: Listed[][], gitFolders: string[]): Found {
  return {
    guarded: guarded.flat(),
    unlistable: indexes.flatMap((index) => [...index.unlistable]),
    gitFolders,
  };
}

function ownRules({ root, changes, tmp, caches }: SessionFolders): FileRule[] {
  return [
    { path: root, access: 'none' },
    { path: changes, access: 'none' },
    { path: tmp, access: 'write' },
    { path: caches, access: 'write' },
  ];
}

async function closeNetwork(opening: Promise<OpenNetwork>): Promise<void> {
  const open = await opening.catch(() => undefined);
  await open?.bridges.update([]);
  open?.network.close();
}
