import { NewSession } from '@coppice/protocol';
import type { Cli, Report } from '../cli';
import { sessionDirectory } from '../directory';
import { UsageError } from '../failure';
import { openGateway } from '../gateway';
import { type ChatFlags, settingsOf } from '../program/chat-flags';
import { resumeSession } from '../resume';
import { App } from './app';
import { loadKeys } from './keys/load-keys';
import { prepareOpening } from './saved/opening';

export async function run(cli: Cli, _words: string[], flags: ChatFlags): Promise<Report> {
  if (!process.stdin.isTTY || !process.stdout.isTTY || cli.env['TERM'] === 'dumb' || cli.format !== 'text') {
    throw new UsageError(
      'With no prompt, coppice opens its terminal UI, which needs a terminal and prints no JSON.\n' +
        'Give a prompt, as in: coppice "why does the build fail?"  `coppice --help` lists the commands.',
    );
  }
  const keys = loadKeys(cli.home);
  const link = await openGateway(cli);
  const saved = flags.resume === true ? undefined : await resumeSession(cli, link, flags);
  const cwd = await sessionDirectory(flags.cwd ?? '.');
  const upcoming = NewSession.create({
    profile: cli.profile,
    cwd,
    role: flags.role,
    settings: settingsOf(flags),
  });
  const app = new App(cli, link, keys, upcoming);
  if (saved) await app.current.open(saved.id);
  await app.run(await prepareOpening(link, app.current, flags));
  return { json: {} };
}
