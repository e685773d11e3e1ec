import type { SlashCommand } from '../context';

/** The built-in commands, and those found while running. A built-in one wins its name. */
export class CommandTable {
  readonly #found = new Map<string, readonly SlashCommand[]>();

  constructor(private readonly builtIn: readonly SlashCommand[]) {}

  get all(): SlashCommand[] {
    const byName = new Map<string, SlashCommand>();
    for (const command of [...this.builtIn, ...[...this.#found.values()].flat()]) {
      const name = command.name.toLowerCase();
      if (!byName.has(name)) byName.set(name, command);
    }
    return [...byName.values()];
  }

  find(name: string): SlashCommand | undefined {
    return this.all.find((command) => command.name.toLowerCase() === name.toLowerCase());
  }

  /** Replaces what that source offered before. */
  offer(source: string, commands: readonly SlashCommand[]): void {
    this.#found.set(source, commands);
  }
}
