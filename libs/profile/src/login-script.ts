// The script that systemd or launchd runs at login. It holds the paths of Node and Coppice, so that an upgrade that
// moves them changes one file of the home, and nothing that the service manager has loaded.
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { coppiceScript, gatewayLogPath, HEAP_FLAGS, type Starter, STARTER_VARIABLE } from './gateway-record';
import type { Environment, Home } from './home';
import { stopNotePath } from './stop-note';

/** It names no profile, so every session without variables of its own gets a login environment. */
const LOGIN_STARTER = JSON.stringify({ profile: '', cwd: '' } satisfies Starter);

export interface Programs {
  readonly node: string;
  readonly coppice: string;
}

export function loginScriptPath(home: Home): string {
  return join(home.dataDir, 'start-at-login.sh');
}

export function isStartedAtLogin(env: Environment): boolean {
  return env[STARTER_VARIABLE] === LOGIN_STARTER;
}

export function writeLoginScript(
  home: Home,
  programs: Programs = { node: process.execPath, coppice: coppiceScript() },
): void {
  const path = loginScriptPath(home);
  const text = loginScript(home, programs);
  if (existsSync(path) && readFileSync(path, 'utf8') === text) return;
  const draft = `${path}.${process.pid}.draft`;
  writeFileSync(draft, text, { mode: 0o600 });
  renameSync(draft, path);
}

/** If the home starts at login, it is this Node and this Coppice that start from now on. */
export function refreshLoginScript(home: Home): void {
  if (existsSync(loginScriptPath(home))) writeLoginScript(home);
}

function loginScript(home: Home, { node, coppice }: Programs): string {
  const log = gatewayLogPath(home);
  const gone = `Coppice didn't start at login, since ${node} or ${coppice} is gone. \`coppice gateway start\` mends that.`;
  return `# Coppice rewrites this file. \`coppice gateway uninstall\` removes it.
export COPPICE_HOME=${quoted(home.dataDir)}
export ${STARTER_VARIABLE}=${quoted(LOGIN_STARTER)}
node=${quoted(node)}
coppice=${quoted(coppice)}
log=${quoted(log)}

cd /
(umask 077; mkdir -p ${quoted(dirname(log))} && : >>"$log")
exec >>"$log" 2>&1

# After an upgrade has moved a program, the user's login shell may know where it is.
locate() { "\${SHELL:-/bin/sh}" -l -c "echo; command -v $1" </dev/null | tail -n 1; }
[ -x "$node" ] || node=$(locate node)
if [ -x "$node" ]; then
  [ -f "$coppice" ] && exec "$node" ${HEAP_FLAGS.join(' ')} "$coppice" serve embedded
  coppice=$(locate coppice)
  export PATH="\${node%/*}:$PATH"
  [ -x "$coppice" ] && exec "$coppice" serve embedded
fi

# Trying again wouldn't help, so this counts as a clean exit.
printf '%s\\n' ${quoted(gone)} | tee ${quoted(stopNotePath(home))}
exit 0
`;
}

function quoted(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
