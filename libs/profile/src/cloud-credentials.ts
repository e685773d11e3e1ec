import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Environment, userDir } from './home';

const AWS_SOURCES = [
  ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'],
  ['AWS_ROLE_ARN', 'AWS_WEB_IDENTITY_TOKEN_FILE'],
  ['AWS_CONTAINER_CREDENTIALS_RELATIVE_URI'],
  ['AWS_CONTAINER_CREDENTIALS_FULL_URI'],
];
const AWS_PROFILE_SOURCE = /^\s*(aws_access_key_id|role_arn|sso_\w+|credential_process|login_session)\s*=/m;

/**
 * Whether the variables or the user's files name credentials for a cloud's provider. It asks no server and runs no
 * program, so it can't see the role of a cloud's own machine.
 */
export function hasCloudCredentials(provider: string, env: Environment): boolean {
  if (provider === 'amazon-bedrock')
    return AWS_SOURCES.some((names) => names.every((name) => env[name]?.trim())) || hasAwsProfile(env);
  if (provider !== 'google-vertex') return false;
  const usual = inHome(env, '~/.config/gcloud/application_default_credentials.json');
  return existsSync(env['GOOGLE_APPLICATION_CREDENTIALS'] || usual);
}

function hasAwsProfile(env: Environment): boolean {
  const profile = env['AWS_PROFILE'] || 'default';
  return [
    env['AWS_CONFIG_FILE'] || '~/.aws/config',
    env['AWS_SHARED_CREDENTIALS_FILE'] || '~/.aws/credentials',
  ]
    .flatMap((path) => readOrEmpty(inHome(env, path)).split(/^\s*\[/m))
    .some(
      (section) =>
        /^\s*(?:profile\s+)?["']?([^\]"']*?)["']?\s*\]/.exec(section)?.[1] === profile &&
        AWS_PROFILE_SOURCE.test(section),
    );
}

function inHome(env: Environment, path: string): string {
  return path.startsWith('~/') ? join(userDir(env), path.slice(2)) : path;
}

/** AWS's SDK passes over a file that it can't read, too. */
function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
