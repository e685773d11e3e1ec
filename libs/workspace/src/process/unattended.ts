import type { CallScope } from '../toolbox-contract';

type Environment = CallScope['env'];

/** Each of these would win over the general variables below, or open a prompt on the user's screen. */
const REMOVED =
  /^(GIT_SEQUENCE_EDITOR|(GH|HG|JJ|KUBE|PSQL|SOPS|SUDO|SVN|SYSTEMD)_?EDITOR|(SSH|SUDO)_ASKPASS|GPG_TTY)$/;

const SETTINGS = {
  // The editor leaves the text as it is: git takes the message that it proposed, or stops if there is none.
  EDITOR: 'true',
  VISUAL: 'true',
  GIT_EDITOR: 'true',
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  GH_PAGER: 'cat',
  MANPAGER: 'cat',
  AWS_PAGER: '',
  // Empty, it also turns off core.askPass. Credential helpers and ssh-agent still work.
  GIT_ASKPASS: '',
  GIT_TERMINAL_PROMPT: '0',
  GCM_INTERACTIVE: 'never',
  SSH_ASKPASS_REQUIRE: 'never',
  GH_PROMPT_DISABLED: '1',
  DEBIAN_FRONTEND: 'noninteractive',
};

/** What git does where no `sequence.editor` is set. */
const USE_GIT_EDITOR = `edit() { eval "$GIT_EDITOR" '"$1"'; }; edit`;

/** An environment in which programs don't wait for an editor, a pager or a password. A command can still set its own. */
export function unattended(env: Environment): Environment {
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => !REMOVED.test(name))),
    ...SETTINGS,
    // A setting, since GIT_SEQUENCE_EDITOR would silently win over a command's own `git -c sequence.editor=…`.
    ...gitSetting(env, 'sequence.editor', USE_GIT_EDITOR),
  };
}

/** The variables that add one of git's settings to those that the environment has. */
export function gitSetting(env: Environment, key: string, value: string): Environment {
  const index = Number(env['GIT_CONFIG_COUNT']) || 0;
  return {
    GIT_CONFIG_COUNT: String(index + 1),
    [`GIT_CONFIG_KEY_${index}`]: key,
    [`GIT_CONFIG_VALUE_${index}`]: value,
  };
}
