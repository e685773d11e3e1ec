import type { Option } from 'commander';
import type { CommandHandler } from '../cli';

/** A command's words and flags. Its code is a file in commands/, which is loaded only if the command runs. */
export interface CommandSpec {
  /** The name and the arguments, as in `answer <id> <text...>`. */
  readonly usage: string;
  readonly summary: string;
  /** More, for the command's own help. */
  readonly details?: string;
  readonly options?: readonly Option[];
  /** Its JSON has the keys of `chat`, even when it is refused. */
  readonly followsRun?: boolean;
  readonly load?: () => Promise<{ run: CommandHandler<never> }>;
  readonly subcommands?: readonly CommandSpec[];
}
