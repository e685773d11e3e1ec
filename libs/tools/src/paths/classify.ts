export type PathClass =
  | 'ordinary'
  /** It holds keys or passwords. */
  | 'secret'
  /** A shell, git, an editor or an agent acts on it without being asked to. */
  | 'autorun'
  /** Coppice's settings, keys and sessions. */
  | 'own';

/** Give each path both as it is named and after symlinks. */
export interface KnownPaths {
  readonly userHomes: readonly string[];
  /** The folders of Coppice's home, and any of its files that are kept elsewhere. */
  readonly ownPaths: readonly string[];
  /** Files and folders of secrets that no pattern finds. */
  readonly secretPaths?: readonly string[];
  /** The files and folders that Coppice itself runs from. They count as files that run by themselves. */
  readonly programPaths?: readonly string[];
}

// A pattern matches at any depth, unless it begins with `~/`. One that ends in a slash is a folder, with all below it.
const list = (text: string): string[] => text.trim().split(/\s+/);

const SECRET = list(`
  .env .env.* .env-* .env_* .env~ *.env .envrc.* .dev.vars .dev.vars.* .secrets .secrets/
  secrets.yml secrets.yaml secrets.json secrets.toml credentials.json .credentials.json client_secret*.json
  service-account*.json *.tfstate *.tfstate.backup
  *.pem *.key *.p12 *.pfx *.jks *.keystore *.ppk *.kdbx id_rsa* id_dsa* id_ecdsa* id_ed25519*
  .netrc .pgpass .my.cnf .pypirc .htpasswd .git-credentials .vault-token .s3cfg ~/.npmrc ~/.yarnrc.yml
  .ssh/ .gnupg/ .aws/ .azure/ .kube/ .password-store/ .config/gcloud/ .local/share/keyrings/ Library/Keychains/
  .docker/config.json .config/git/credentials gh/hosts.yml rclone.conf .cargo/credentials* .gem/credentials
  .terraform.d/credentials* ~/.m2/settings.xml ~/.gradle/gradle.properties application_default_credentials.json
  .codex*/auth.json .pi/agent/auth.json opencode/auth.json .gemini/oauth_creds.json .config/github-copilot/
  ~/.claude.json ~/.*_history profiles/*/keys.yml profiles/*/logins.yml proc/*/environ proc/*/task/*/environ
  ~/.mozilla/ ~/.config/google-chrome/ ~/.config/chromium/ ~/.config/BraveSoftware/ ~/Library/Cookies/
  ~/Library/Application*Support/Google/Chrome/ ~/Library/Application*Support/Firefox/
`);

/** The variables that move a file of secrets, each with that file's path below its value. */
const MOVED_SECRETS = list(`
  CODEX_HOME/auth.json PI_CODING_AGENT_DIR/auth.json CLAUDE_CONFIG_DIR/.claude.json GH_CONFIG_DIR/hosts.yml
  DOCKER_CONFIG/config.json CARGO_HOME/credentials.toml GNUPGHOME PASSWORD_STORE_DIR CLOUDSDK_CONFIG AZURE_CONFIG_DIR
  KUBECONFIG AWS_SHARED_CREDENTIALS_FILE GOOGLE_APPLICATION_CREDENTIALS NETRC PGPASSFILE NPM_CONFIG_USERCONFIG
`);

const AUTORUN = list(`
  .git/ .gitconfig .config/git/ .husky/ .githooks/ .pre-commit-config.yaml lefthook*.yml .lefthook*.yml
  .envrc .config/direnv/ mise.toml .mise.toml mise.local.toml .mise.local.toml
  .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs .cargo/config .cargo/config.toml
  .profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshrc .zshenv .zprofile .zlogin .zlogout
  .config/fish/ .config/autostart/ .config/systemd/ Library/LaunchAgents/ ~/bin/ ~/.local/bin/
  ~/.nvm/nvm.sh ~/.nvm/bash_completion ~/.nvm/alias/
  .vscode/tasks.json .vscode/settings.json .vscode/launch.json .vscode/mcp.json *.code-workspace
  .devcontainer/ .devcontainer.json .idea/ .zed/ .vimrc .exrc .nvim.lua .config/nvim/ .dir-locals.el
  .mcp.json .claude/settings*.json .claude/hooks/ .codex/config.toml .codex/hooks.json .cursor/mcp.json
  .cursor/hooks.json .gemini/settings.json .pi/settings.json .pi/extensions/ .pi/agent/settings.json
  .pi/agent/extensions/ opencode.json opencode.jsonc
`);

/** Templates, public keys and type declarations, which are named after a secret and hold none. */
const SHAREABLE =
  /(?:[/._-](?:example|sample|template|tmpl|dist|defaults|schema)(?:\.[^/.]+)?|\.pub|\.d\.ts)$/i;
/** Text for the model, in a profile. It steers later sessions, but holds no key and no rule. */
const INSTRUCTIONS = /^\/(?:profiles\/[^/]+\/)?(?:skills|prompts|roles|memory|agents\.md)(?:\/|$)/i;

const isSecret = compile(SECRET);
const isAutorun = compile(AUTORUN);
const isAboveSecret = compile(SECRET.flatMap(foldersAbove));
const isAboveAutorun = compile(AUTORUN.flatMap(foldersAbove));

/**
 * Takes an absolute, normalized path. End it in a slash if it is known to be a folder: `.env/` is a Python
 * environment. Letter case is ignored, as macOS ignores it.
 */
export function classifyPath(path: string, known: KnownPaths): PathClass {
  const { userHomes, ownPaths, secretPaths = [], programPaths = [] } = known;
  const inOwn = below(ownPaths, path);
  if (inOwn.some((rest) => !INSTRUCTIONS.test(rest))) return 'own';
  if (below(secretPaths, path).length > 0) return 'secret';
  const inHome = below(userHomes, path);
  if (isSecret(path, inHome) && !SHAREABLE.test(path)) return 'secret';
  const isProgram = below(programPaths, path).length > 0;
  return inOwn.length > 0 || isProgram || isAutorun(path, inHome) ? 'autorun' : 'ordinary';
}

/** Whether a pattern of the class goes through this folder, as `.vscode/tasks.json` goes through `.vscode`. */
export function leadsTo(pathClass: 'secret' | 'autorun', folder: string, { userHomes }: KnownPaths): boolean {
  return (pathClass === 'secret' ? isAboveSecret : isAboveAutorun)(folder, below(userHomes, folder));
}

/** For a sandbox that takes patterns. `*` is any part of a name, and see the lists above for `~/` and a last slash. */
export const AUTORUN_PATTERNS: readonly string[] = AUTORUN;

/** The same, as regular expressions for a whole path in any letter case: `classifyPath`'s, and `leadsTo`'s. */
export function autorunSources({ userHomes }: KnownPaths): { paths: string; foldersAbove: string } {
  const homes = `^(?:${userHomes.map(regexSourceOf).join('|')})`;
  const whole = (patterns: readonly string[]): string =>
    `/(?:${sources(patterns, false)})$|${homes}/(?:${sources(patterns, true)})$`;
  return { paths: whole(AUTORUN), foldersAbove: whole(AUTORUN.flatMap(foldersAbove)) };
}

export function regexSourceOf(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/** Where these variables tell other programs to keep their logins. */
export function secretPathsIn(env: Readonly<Record<string, string | undefined>>): string[] {
  return MOVED_SECRETS.flatMap((entry) => {
    const [variable = '', ...file] = entry.split('/');
    // KUBECONFIG is a list, and /dev/null is how a file is turned off.
    const values = (env[variable] ?? '').split(':').filter((value) => value !== '' && value !== '/dev/null');
    return values.map((value) => [value, ...file].join('/'));
  });
}

/** The strictest class among the names of one file, such as a symlink and its target. */
export function classifyNames(paths: readonly string[], known: KnownPaths): PathClass {
  const classes = paths.map((path) => classifyPath(path, known));
  return (['own', 'secret', 'autorun'] as const).find((strict) => classes.includes(strict)) ?? 'ordinary';
}

/** Whether even reading it needs the user's approval. */
export function isPrivate(pathClass: PathClass): boolean {
  return pathClass === 'own' || pathClass === 'secret';
}

export function isWithin(folder: string, path: string): boolean {
  if (!path.startsWith(folder)) return false;
  return path.length === folder.length || path[folder.length] === '/' || folder.endsWith('/');
}

/** What follows each of the folders that hold the path. */
function below(folders: readonly string[], path: string): string[] {
  const rests: string[] = [];
  if (folders.length === 0) return rests;
  const lowercase = path.toLowerCase();
  for (const spelled of folders) {
    const folder = spelled.toLowerCase();
    if (isWithin(folder, lowercase))
      rests.push(lowercase.slice(folder.length - Number(folder.endsWith('/'))));
  }
  return rests;
}

function foldersAbove(pattern: string): string[] {
  const names = pattern.replace(/\/$/, '').split('/');
  return names
    .map((_, count) => names.slice(0, count).join('/'))
    .filter((folder) => !['', '~'].includes(folder));
}

function sources(patterns: readonly string[], inHome: boolean): string {
  const source = (pattern: string): string =>
    pattern.replaceAll('.', '\\.').replaceAll('*', '[^/]*').replace(/\/$/, '(?:/.*)?');
  return patterns
    .filter((pattern) => pattern.startsWith('~/') === inHome)
    .map((pattern) => source(pattern.replace('~/', '')))
    .join('|');
}

/** A search asks about every file. So the patterns of one name are tried on the last name alone, which is far quicker. */
function compile(patterns: readonly string[]): (path: string, inHome: readonly string[]) => boolean {
  const isName = (pattern: string): boolean => !pattern.includes('/');
  const names = patterns.filter(isName);
  const others = patterns.filter((pattern) => !isName(pattern));
  const name = new RegExp(`^(?:${sources(names, false)})$`, 'ius');
  const anywhere = new RegExp(`/(?:${sources(others, false) || '(?!)'})$`, 'ius');
  const atHome = new RegExp(`^/(?:${sources(patterns, true)})$`, 'ius');
  return (path, inHome) => {
    const last = path.slice(path.lastIndexOf('/') + 1);
    return name.test(last) || anywhere.test(path) || inHome.some((rest) => atHome.test(rest));
  };
}
