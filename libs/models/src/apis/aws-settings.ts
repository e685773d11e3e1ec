import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import type { Environment } from '@coppice/profile';
import { CoppiceError, describeError, isReplacedBuild, ProblemCode } from '@coppice/protocol';
import { LRUCache } from 'lru-cache';
import { WORKER_URL } from './aws-worker/location';

/** A change to AWS's files is noticed this much later. */
const REUSE_MS = 30_000;
/** A profile's `credential_process` may wait for a person. */
const TIMEOUT_MS = 120_000;
const NO_CONNECTION = /fetch failed|\b(ECONN\w+|ENOTFOUND|EAI_AGAIN|ETIMEDOUT)\b/;

export interface AwsQuery {
  /** A model's ARN names one, which wins over any other. */
  readonly regionOfModel: string | undefined;
  /** For a user who has set none. */
  readonly usualRegion: string;
  readonly needsCredentials: boolean;
}

export interface AwsSettings {
  readonly region: string;
  readonly baseUrl: string;
  readonly credentials:
    | { accessKeyId: string; secretAccessKey: string; sessionToken?: string; expiration?: Date }
    | undefined;
}

const found = new LRUCache<string, AwsSettings, { query: AwsQuery; env: Environment }>({
  max: 64,
  ttl: REUSE_MS,
  ignoreFetchAbort: true,
  async fetchMethod(_key, _stale, { context, options }) {
    const settings = await askThread(context.query, context.env);
    const expiresAtMs = settings.credentials?.expiration?.getTime() ?? Infinity;
    if (expiresAtMs < Date.now() + 2 * REUSE_MS) options.ttl = 1;
    return settings;
  },
});

/**
 * The region, address and credentials that a session's variables and files give. AWS's SDK reads only `process.env`,
 * and each file only once in its life, so it is asked in a new thread that has the session's variables.
 */
export function awsSettings(query: AwsQuery, env: Environment): Promise<AwsSettings> {
  return found.forceFetch(JSON.stringify([query, env]), { context: { query, env } });
}

async function askThread(query: AwsQuery, env: Environment): Promise<AwsSettings> {
  const { HOME, AWS_EC2_METADATA_DISABLED } = process.env;
  const variables = Object.entries({
    HOME,
    ...env,
    ...(AWS_EC2_METADATA_DISABLED === 'true' && { AWS_EC2_METADATA_DISABLED }),
    AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
    // A thread would act on it.
    NODE_OPTIONS: undefined,
  }).filter(([, value]) => value);
  const thread = new Worker(WORKER_URL, {
    workerData: query,
    env: Object.fromEntries(variables),
    execArgv: [],
  });
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  try {
    return (await once(thread, 'message', { signal }))[0] as AwsSettings;
  } catch (error) {
    if (isReplacedBuild(error)) throw error;
    const reason = signal.aborted ? `no answer came in ${TIMEOUT_MS / 1000} s` : describeError(error);
    const cause = `${query.needsCredentials ? 'No cloud credentials' : 'No AWS settings'} for amazon-bedrock could be loaded (${reason}).`;
    throw NO_CONNECTION.test(reason)
      ? new CoppiceError(ProblemCode.MODEL_UNAVAILABLE, `${cause} Check the network and any proxy variables.`)
      : new CoppiceError(
          ProblemCode.MODEL_AUTH,
          `${cause} Check that \`aws sts get-caller-identity\` works with the same variables, or use a key: run \`coppice login amazon-bedrock\`.`,
        );
  } finally {
    void thread.terminate();
  }
}
