import { expandCommand, listCommands } from '@coppice/client';
import { hasEnded } from '@coppice/thread';
import { UsageError } from '../../failure';
import type { SlashCommand, TuiContext } from '../context';

/** The prompt file or skill of this name. It is looked up when it runs, so one that was saved a moment ago works. */
export function fileCommand(name: string): SlashCommand {
  return {
    name,
    summary: '',
    isPrompt: true,
    async run({ link, current, send }, argument) {
      const { text, command } = await expandCommand(link, current, `/${name} ${argument}`);
      if (command) return send(text);
      throw new UsageError(
        `There is no /${name}. /help lists the commands. A space before it makes it a prompt.`,
      );
    },
  };
}

/** Keeps the directory's prompt files and skills in the table, for completion and help. A turn may add some. */
export function offerFileCommands({ link, current, commands }: TuiContext): void {
  const place = (): string => `${current.profile} ${current.cwd}`;
  let listedFor: string | undefined;

  async function refresh(): Promise<void> {
    const asked = (listedFor = place());
    // Whatever fails here fails again, in plain view, when a command is run.
    const found = await listCommands(link, current).catch(() => []);
    if (asked !== listedFor) return;
    commands.offer(
      'files',
      found.map(({ name, argumentHint, description, problem }) => ({
        ...fileCommand(name),
        argument: argumentHint,
        summary: problem || description,
      })),
    );
  }

  current.subscribe((change) => {
    const happened = change.kind === 'changed' ? change.event?.change : undefined;
    if (place() !== listedFor || (happened?.$case === 'run' && hasEnded(happened.run))) void refresh();
  });
  void refresh();
}
