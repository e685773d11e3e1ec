import { rm } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { type Environment, userDir } from '@coppice/profile/home';
import { runManager, type ServiceManager, type UnitSpec } from './service-manager';

export function launchd(label: string, env: Environment): ServiceManager {
  const unitPath = join(userDir(env), 'Library', 'LaunchAgents', `${label}.plist`);
  const domain = `gui/${userInfo().uid}`;
  const target = `${domain}/${label}`;
  const launchctl = (...args: string[]): Promise<string> => runManager(env, 'launchctl', ...args);
  /** Undefined unless the agent is loaded. */
  const readState = (): Promise<string | undefined> => launchctl('print', target).catch(() => undefined);
  return {
    name: 'launchd',
    unitPath,
    advice: 'It runs while you are logged in.',
    unitText: (spec) => plistText(label, spec),
    check: () => launchctl('print-disabled', domain),
    // launchd loads every file of that folder at login, unless it was once disabled.
    enable: () => launchctl('enable', target),
    start: async () =>
      (await readState()) === undefined
        ? launchctl('bootstrap', domain, unitPath)
        : launchctl('kickstart', target),
    async hasFailed() {
      const state = (await readState()) ?? '';
      return /\bstate = (not running|spawn scheduled)/.test(state) && /last exit code = \d/.test(state);
    },
    stop: () => launchctl('bootout', target),
    remove: () => rm(unitPath, { force: true }),
  };
}

/** Without ProcessType, launchd would throttle the builds and tests that the gateway runs. */
function plistText(label: string, { argv, variables, mark, stopTimeoutSeconds }: UnitSpec): string {
  const environment = Object.entries(variables).map(([key, value]) => `<key>${key}</key>${stringOf(value)}`);
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- ${mark} -->
<plist version="1.0">
<dict>
  <key>Label</key>${stringOf(label)}
  <key>ProgramArguments</key><array>${argv.map(stringOf).join('')}</array>
  <key>EnvironmentVariables</key><dict>${environment.join('')}</dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ThrottleInterval</key><integer>30</integer>
  <key>ExitTimeOut</key><integer>${stopTimeoutSeconds}</integer>
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
`;
}

function stringOf(text: string): string {
  return `<string>${text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')}</string>`;
}
