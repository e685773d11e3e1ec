import { chmodSync, mkdirSync, mkdtempSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { offerSharedPostgres } from './shared-postgres';

/** What could lead a test to a real provider, collector or database, or to its user's own settings. */
const OUTSIDE_SETTING =
  /^(COPPICE_|OTEL_|XDG_|GIT_|PG|ANTHROPIC_|OPENAI_|OPENROUTER_|GOOGLE_|GCLOUD_|GEMINI_|AWS_|AZURE_|CLOUDFLARE_|OLLAMA_|PI_)|(API_?KEY|_TOKEN|_BASE_URL)$|^(\w+_PROXY|https?_proxy|all_proxy|no_proxy|grpc_proxy)$/;

/** Keeps the clouds' SDKs from asking a metadata address, and Coppice from asking a real Ollama: no port has 0. */
export const NO_OUTSIDE_LOOKUPS = {
  AWS_EC2_METADATA_DISABLED: 'true',
  METADATA_SERVER_DETECTION: 'none',
  OLLAMA_HOST: '127.0.0.1:0',
};

/**
 * Gives this process, and all that it starts, a clean environment, a temporary HOME and TMPDIR, and a shared
 * Postgres. Returns the way to clear them away.
 */
export async function beginTestRun(): Promise<() => Promise<void>> {
  const runDir = realpathSync(mkdtempSync(join(tmpdir(), 'cop-')));
  // Run as root, some tests start programs in it as another user.
  chmodSync(runDir, 0o711);
  const home = join(runDir, 'home');
  mkdirSync(home);
  const outerTmpDir = tmpdir();
  for (const name of Object.keys(process.env)) {
    if (OUTSIDE_SETTING.test(name)) Reflect.deleteProperty(process.env, name);
  }
  // Node would read these at each start, which doubles its cost.
  delete process.env['NODE_EXTRA_CA_CERTS'];
  Object.assign(process.env, { HOME: home, TMPDIR: runDir }, NO_OUTSIDE_LOOKUPS);
  const stopPostgres = await offerSharedPostgres(join(runDir, 'postgres.sock'));
  return async () => {
    await stopPostgres();
    // In watch mode another run follows.
    process.env['TMPDIR'] = outerTmpDir;
    await rm(runDir, { recursive: true, force: true, maxRetries: 3 });
  };
}
