import { join } from 'node:path';
import { type Environment, projectFolders, userDir } from '@coppice/profile';
import { CommandKind } from '@coppice/protocol';

export interface CommandScope {
  readonly cwd: string;
  readonly profileDir: string;
  readonly env: Environment;
}

export interface Place {
  readonly kind: CommandKind;
  readonly dir: string;
  /** The root of the project that it is in; undefined for one of the user's own. */
  readonly projectRoot: string | undefined;
}

/** Where commands are kept. Of two with one name, that of the earlier place wins. */
export async function commandPlaces({ cwd, profileDir, env }: CommandScope): Promise<Place[]> {
  const folders = await projectFolders(cwd);
  const user = userDir(env);
  const claude = env['CLAUDE_CONFIG_DIR'] || join(user, '.claude');
  const codex = env['CODEX_HOME'] || join(user, '.codex');
  const pi = join(user, '.pi/agent');
  const places = (prompts: string[], skills: string[], projectRoot?: string): Place[] => [
    ...prompts.map((dir) => ({ kind: CommandKind.PROMPT, dir, projectRoot })),
    ...skills.map((dir) => ({ kind: CommandKind.SKILL, dir: join(dir, 'skills'), projectRoot })),
  ];
  return [
    ...folders.toReversed().flatMap((folder) =>
      places(
        ['.coppice/prompts', '.claude/commands', '.pi/prompts'].map((dir) => join(folder, dir)),
        ['.coppice', '.agents', '.claude', '.codex', '.pi'].map((dir) => join(folder, dir)),
        folders[0],
      ),
    ),
    ...places([join(profileDir, 'prompts')], [profileDir]),
    ...places(
      [join(claude, 'commands'), join(codex, 'prompts'), join(pi, 'prompts')],
      [join(user, '.agents'), claude, codex, pi],
    ),
  ];
}
