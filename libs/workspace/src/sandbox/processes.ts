// What /proc tells of a command that bubblewrap confines.
import { readdir, readFile, readlink, statfs } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';

const END_POLL_MS = 5;
/** A process that waits on a dead network drive can't be ended. */
const MAX_END_POLLS = 2000;
/** ext4, XFS and Btrfs, by their magic numbers. */
const DISK_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e];

/** The first process of a namespace becomes a zombie only when all the others are gone. */
export async function namespaceEnded(initPid: number): Promise<void> {
  const isAlive = async (): Promise<boolean> =>
    /\) [^ZX] [^)]*$/.test(await readOrEmpty(`/proc/${initPid}/stat`));
  for (let polls = 0; polls < MAX_END_POLLS && (await isAlive()); polls++) await sleep(END_POLL_MS);
}

/** One command's processes, as its own /proc lists them. */
export class Processes {
  readonly #initPid: Promise<number>;
  readonly #isRunning: () => boolean;

  constructor(initPid: Promise<number>, isRunning: () => boolean) {
    this.#initPid = initPid;
    this.#isRunning = isRunning;
  }

  async listeningPorts(): Promise<number[]> {
    const tables = await Promise.all(
      ['tcp', 'tcp6'].map(async (name) => readOrEmpty(`/proc/${await this.#initPid}/net/${name}`)),
    );
    const listening = tables
      .flatMap((table) => table.split('\n'))
      .map((line) => line.trim().split(/\s+/))
      .filter((columns) => columns[3] === '0A')
      .map((columns) => ({
        port: parseInt(columns[1]?.slice(-4) ?? '', 16),
        link: `socket:[${columns[9]}]`,
      }));
    const open = await this.#each(async (folder) => {
      const fds = await readdir(`${folder}/fd`).catch(() => []);
      return Promise.all(fds.map((fd) => readlink(`${folder}/fd/${fd}`).catch(() => '')));
    });
    const links = new Set(open.flat());
    return [...new Set(listening.filter(({ link }) => links.has(link)).map(({ port }) => port))];
  }

  /** A parent takes over the count of a child that it has waited for. NaN where a count can't be read. */
  async writtenBytes(folder: string): Promise<number> {
    // Writes to other file systems may count only among all writes, those to sockets included.
    const isOnDisk = DISK_FILE_SYSTEMS.includes((await statfs(folder).catch(() => undefined))?.type ?? 0);
    const counter = isOnDisk ? /^write_bytes: (\d+)/m : /^wchar: (\d+)/m;
    const counts = await this.#each(async (each) =>
      Number(counter.exec(await readOrEmpty(`${each}/io`))?.[1]),
    );
    return counts.length === 0 ? NaN : counts.reduce((sum, count) => sum + count);
  }

  async #each<Result>(read: (folder: string) => Promise<Result>): Promise<Result[]> {
    const proc = `/proc/${await this.#initPid}/root/proc`;
    const names = this.#isRunning() ? await readdir(proc).catch(() => []) : [];
    return Promise.all(names.filter((name) => /^\d+$/.test(name)).map((pid) => read(`${proc}/${pid}`)));
  }
}

function readOrEmpty(path: string): Promise<string> {
  return readFile(path, 'utf8').catch(() => '');
}
