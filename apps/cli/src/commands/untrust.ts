import { sessionDirectory } from '@coppice/client';
import { findProjectServers, trustedDirectories, untrustDirectory } from '@coppice/profile';
import type { Cli, Report } from '../cli';

export async function run({ home, profile }: Cli, [dir = '.']: string[]): Promise<Report> {
  const cwd = await sessionDirectory(dir);
  const trusted = await trustedDirectories(home, profile);
  // Its file may be gone, or it may be below the directory that has it.
  const directory = trusted.includes(cwd) ? cwd : ((await findProjectServers(cwd)) ?? cwd);
  const wasTrusted = trusted.includes(directory);
  if (wasTrusted) await untrustDirectory(home, profile, directory);
  return {
    json: { directory, wasTrusted },
    lines: [wasTrusted ? `${directory} is no longer trusted.` : `${directory} wasn't trusted.`],
  };
}
