import type { Server, Socket } from 'node:net';
import type { Launched, Program } from '../process/command';
import type { FileRule } from './file-rules';
import type { GuardOrders } from './holder';

/** How one operating system confines commands. */
export interface Backend {
  /** It can deny a name that doesn't exist yet, so no folder needs watching. */
  readonly guardsByName: boolean;
  /** The session's temporary folder stands in for /tmp. */
  readonly replacesTmp: boolean;
  /** What to do about a probe that failed with this message. */
  adviceFor(failure: string): string;
  openNetwork(): Promise<SessionNetwork>;
  /** What to put before a program of Coppice's own, so that it writes nothing and reads only what the rules allow. */
  readerPrefix(rules: readonly FileRule[], cwd: string): string[];
}

/** The loopback that a session's commands share. */
export interface SessionNetwork {
  readonly isClosed: boolean;
  /** Listens on 127.0.0.1 as the commands see it. With 0, on any free port. */
  listen(port: number): Promise<Server>;
  /** Rejects unless one of the commands listens there. */
  connect(port: number): Promise<Socket>;
  launch(program: Program, files: ConfinedFiles): Promise<Confined>;
  /** Tells another process how to finish a guard's work if the host is killed. Undefined cancels that. */
  setGuardOrders?(guard: string, orders: GuardOrders | undefined): void;
  close(): void;
}

export interface ConfinedFiles {
  /** In order. */
  readonly rules: readonly FileRule[];
  /** The session's directory, and the folders that the user has added to it. */
  readonly projects: readonly string[];
  readonly userHome: string;
  readonly tmp: string;
  /** The entries of the machine's /tmp that the command needs. */
  readonly machineTmp: readonly string[];
}

export interface Confined extends Launched {
  /** The TCP ports on which its processes listen. Unset where they are the machine's own. */
  listeningPorts?(): Promise<number[]>;
  /** What its processes have written to files on the disk of this folder. */
  writtenBytes?(folder: string): Promise<number>;
}
