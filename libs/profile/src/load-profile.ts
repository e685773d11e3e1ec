import { approvalsPath, readApprovalRules, type SavedApprovalRules } from './approval-rules';
import { configPath, readConfig } from './config/config-file';
import type { Config } from './config/schema';
import { type Home, profileDir } from './home';
import { keysPath, readKeys } from './keys';
import { requireProfile } from './profiles';

export interface ProfileSettings {
  readonly name: string;
  readonly dir: string;
  readonly config: Config;
  /** Saved by `coppice login`, by provider. */
  readonly keys: Readonly<Record<string, string>>;
  readonly approvalRules: SavedApprovalRules;
}

/** Checks all of a profile's files. While they stay the same it costs a stat of each, so call it on every turn. */
export async function loadProfile(home: Home, name: string): Promise<ProfileSettings> {
  await requireProfile(home, name);
  const [config, keys, approvalRules] = await Promise.all([
    readConfig(configPath(home, name)),
    readKeys(keysPath(home, name)),
    readApprovalRules(approvalsPath(home, name)),
  ]);
  return { name, dir: profileDir(home, name), config, keys, approvalRules };
}
