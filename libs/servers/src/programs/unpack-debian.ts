import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { runProgram } from './run-program';

/** Of all that an install would bring: the servers and their libraries, less Perl and the compiler for JIT. */
const NEEDED = /^(postgresql-\d+|nats-server|redis-(server|tools)|lib(?!llvm|z3|perl|.*-perl$).+)$/;

/** Unpacks a package and the libraries that this machine lacks into `root`. It changes nothing else, and needs no root. */
export async function unpackDebian(packageName: string, root: string): Promise<void> {
  const work = join(root, 'apt');
  const lists = join(work, 'lists');
  await mkdir(join(lists, 'partial'), { recursive: true });
  const aptWith =
    (...settings: string[]) =>
    (...args: string[]): Promise<string> =>
      runProgram('apt-get', [...settings.flatMap((setting) => ['-o', setting]), ...args], {
        cwd: work,
        env: { ...process.env, LC_ALL: 'C' },
      });

  try {
    await download(packageName, aptWith());
  } catch {
    // The system's lists are missing or out of date, and only root may refresh them.
    const apt = aptWith(`Dir::State::Lists=${lists}`, `Dir::Cache=${work}`);
    // One unreachable source fails the update, though the others may have the package.
    const updateFailure = await apt('update').then(
      () => undefined,
      (error: unknown) => error,
    );
    await download(packageName, apt).catch((error: unknown) => {
      throw updateFailure ?? error;
    });
  }

  for (const file of await readdir(work)) {
    if (file.endsWith('.deb')) await runProgram('dpkg-deb', ['--extract', join(work, file), root]);
  }
  await rm(work, { recursive: true });
}

async function download(packageName: string, apt: (...args: string[]) => Promise<string>): Promise<void> {
  const plan = await apt('install', '--simulate', '--no-install-recommends', packageName);
  const lacking = (plan.match(/(?<=^Inst )\S+/gm) ?? []).filter((name) => NEEDED.test(name));
  await apt('download', packageName, ...lacking);
}
