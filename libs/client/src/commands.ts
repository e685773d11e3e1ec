import type { Command, ExpandCommandResponse, Session } from '@coppice/protocol';
import { parseSlashCommand } from '@coppice/thread';
import type { Link } from './link';
import { pages } from './paging';

type Where = Pick<Session, 'profile' | 'cwd'>;

/** The prompt files and skills that can be typed as `/name` in a directory. */
export async function listCommands(link: Link, { profile, cwd }: Where): Promise<Command[]> {
  const request = { profile, cwd, environment: link.environment };
  const commands: Command[] = [];
  for await (const page of pages(link, ({ setup }, cursor) => setup.listCommands({ ...request, cursor })))
    commands.push(...page.commands);
  return commands;
}

/** The message to submit for what a user typed. Text that doesn't look like a command costs no call. */
export async function expandCommand(
  link: Link,
  { profile, cwd }: Where,
  text: string,
): Promise<ExpandCommandResponse> {
  if (!parseSlashCommand(text)) return { text, command: undefined };
  return link.call(({ setup }) => setup.expandCommand({ profile, cwd, text, environment: link.environment }));
}
