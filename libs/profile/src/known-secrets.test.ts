import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { dotenvVariables, knownSecrets } from './known-secrets';

let dir;
beforeEach(() => void (dir = mkdtempSync(join(tmpdir(), 'coppice-secrets-'))));
afterEach(() => rmSync(dir, { recursive: true }));

async function valuesKnown(files, env) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), text);
  }
  const secrets = await knownSecrets({ configDir: dir, dataDir: dir, stateDir: dir }, [env]);
  return secrets.map(({ value }) => value).sort();
}

test("every profile's secrets and the services' are known, whatever mistake another file has", async () => {
  const files = {
    token: 'owner\n',
    'stack/ports.json': '{}',
    'stack/redis/secret': 'of-redis\n',
    mounted: 'of-store\n',
    'auth.json': '{"tokens": {"refresh_token": "codex-refresh", "account_id": "public"}}',
    'profiles/broken/config.yml': ': [',
    'profiles/work/keys.yml': 'openai: saved',
    'profiles/default/logins.yml': `
      codex: [{token: a.b.c, source: ${dir}/auth.json}]
      chatgpt: {hostId: h, signIn: {tokens: {accessToken: access, refreshToken: refresh, expiresAtMs: 1}}}`,
    'profiles/default/config.yml': `
      providers:
        openai:
          apiKeyEnv: MINE
          headers: {Authorization: Bearer header, X-Gate: a-long-opaque-value, X-Team: core, X-Title: My own application}
      mcpServers:
        db: {command: db, env: {DB_TOKEN: of-mcp, API_KEY: "\${OTHER}", MODE: production}}`,
  };
  const env = { MINE: 'named', COPPICE_STORE_TOKEN_FILE: join(dir, 'mounted') };
  expect((await valuesKnown(files, env)).join(' ')).toBe(
    'a-long-opaque-value a.b.c access codex-refresh header named of-mcp of-redis of-store owner refresh saved',
  );
});

test('a variable counts by the words of its name, or by the password in its URL', async () => {
  const secret = [
    'NPM_TOKEN',
    'PGPASSWORD',
    'MYSQL_PWD',
    'AWS_SECRET_ACCESS_KEY',
    'COPPICE_API_KEY_openai',
    'GH_PAT',
  ];
  const ordinary = [
    'PWD',
    'GIT_AUTHOR_NAME',
    'SSH_AUTH_SOCK',
    'KEYBOARD',
    'TOKENIZERS_PARALLELISM',
    'PUBLIC_KEY',
  ];
  const env = {
    ...Object.fromEntries([...secret, ...ordinary].map((name) => [name, name])),
    GOOGLE_APPLICATION_CREDENTIALS: dir,
    DATABASE_URL: 'postgres://app:in-url@db/app',
  };
  expect(await valuesKnown({}, env)).toEqual([...secret, 'in-url'].sort());
});

test("a project's .env gives its secrets, and not the name of a map's key", async () => {
  writeFileSync(
    join(dir, '.env'),
    '\uFEFFSMTP_PASS="of mail"\r\nSORT_KEY=created_at\r\nAPI_KEY=plain_words\r\n',
  );
  mkdirSync(join(dir, '.env.local'));
  const [env, ...others] = await dotenvVariables(dir);
  expect([await valuesKnown({}, env), others]).toEqual([['of mail', 'plain_words'], []]);
});

test("every .env file up to the repository's root counts, and no template", async () => {
  const files = {
    '.git/HEAD': '',
    '.env': 'A=root',
    'web/.env.staging': 'A=web',
    'web/.env.example': 'A=sample',
  };
  await valuesKnown({ ...files, 'api/.env': 'A=api' }, {});
  expect((await dotenvVariables(join(dir, 'web'))).map(({ A }) => A)).toEqual(['web', 'root']);
});
