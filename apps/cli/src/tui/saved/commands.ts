import { pages } from '@coppice/client';
import type { RoleChoice } from '@coppice/protocol';
import { UsageError } from '../../failure';
import { styled } from '../../screen/screen';
import { typedPath } from '../composer/paths';
import type { SlashCommand, TuiContext } from '../context';
import { type Choice, choose } from '../picker/choose';
import { openPicked, openSaved } from './open-saved';
import { runSessionCommand } from './session-command';
import { pickSession } from './session-picker';

export const SESSION_COMMANDS: readonly SlashCommand[] = [
  { name: 'new', argument: '[ROLE]', summary: 'begin a new session', run: beginInRole },
  { name: 'resume', argument: '[ID]', summary: 'open a saved session, of any profile', run: resume },
  { name: 'sessions', summary: 'search, open or fork saved sessions', run: (tui) => resume(tui, '') },
  {
    name: 'session',
    argument: '[rename|reload|delete]',
    summary: 'show or change this session',
    run: (tui, argument) => runSessionCommand(tui, argument, () => tui.current.begin()),
  },
  { name: 'profile', argument: '[NAME]', summary: 'begin a session in another profile', run: switchProfile },
  {
    name: 'export',
    argument: '[PATH]',
    summary: 'save this session as HTML, or as .jsonl',
    run: async (tui, path) => (await import('./export-command')).exportSession(tui, path),
  },
];

async function beginInRole(tui: TuiContext, typed: string): Promise<void> {
  if (!typed) return tui.current.begin();
  const { profile } = tui.current;
  const roles: RoleChoice[] = [];
  for await (const page of pages(tui.link, ({ profiles }, cursor) => profiles.listRoles({ profile, cursor })))
    roles.push(...page.roles);
  const { name, problem } = named(roles, 'role', typed);
  if (problem) throw new UsageError(problem);
  tui.current.begin({ role: name });
  tui.notice(styled('dim', `The new session has the role ${name}.`));
}

async function resume(tui: TuiContext, id: string): Promise<void> {
  await (id ? openSaved(tui, typedPath(id)) : openPicked(tui, await pickSession(tui)));
}

async function switchProfile(tui: TuiContext, typed: string): Promise<void> {
  const choices: Choice<string>[] = [];
  for await (const page of pages(tui.link, ({ profiles }, cursor) => profiles.listProfiles({ cursor })))
    choices.push(
      ...page.profiles.map(({ name }) => ({ value: name, name, isCurrent: name === tui.current.profile })),
    );
  const profile = typed ? named(choices, 'profile', typed).name : await choose(tui, 'Profile', choices);
  if (profile === undefined || profile === tui.current.profile) return;
  tui.current.begin({ profile });
  tui.notice(styled('dim', `Now in the profile ${profile}. /sessions lists its saved work.`));
}

function named<Item extends { name: string }>(choices: readonly Item[], what: string, typed: string): Item {
  const choice = choices.find(({ name }) => name.toLowerCase() === typed.toLowerCase());
  if (choice) return choice;
  throw new UsageError(
    `There is no ${what} "${typed}". There are: ${choices.map(({ name }) => name).join(', ')}.`,
  );
}
