import { type PrivateServer, startNats, startRedis } from '@coppice/servers';
import { makeTempDir } from './temp-dir';

/** A NATS of the test's own. Connect with `{ url, token: secret }`, and stop it afterwards. */
export function startTestNats(): Promise<PrivateServer> {
  return startNats({ dir: makeTempDir() });
}

/** A Redis of the test's own. Its `url` holds the password. Stop it afterwards. */
export function startTestRedis(): Promise<PrivateServer> {
  return startRedis({ dir: makeTempDir() });
}
