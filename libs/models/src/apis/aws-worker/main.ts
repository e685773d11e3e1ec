// Runs in a thread whose `process.env` is a session's, and posts what AWS's SDK makes of it.
import { parentPort, workerData } from 'node:worker_threads';
import { BedrockRuntimeClient } from '@aws-sdk/client-bedrock-runtime';
import { defaultProvider } from '@aws-sdk/credential-provider-node';
import { proxiedFetch } from '@coppice/runtime/proxied-fetch';
import type { AwsQuery, AwsSettings } from '../aws-settings';

interface SdkRequest {
  readonly protocol: string;
  readonly hostname: string;
  readonly port?: number;
  readonly path: string;
  readonly query: Record<string, string>;
  readonly method: string;
  readonly headers: Record<string, string>;
  readonly body?: string;
}

/** The SDK heeds no proxy variable when it asks STS or SSO for credentials. */
const requestHandler = {
  async handle({ protocol, hostname, port, path, query, method, headers, body }: SdkRequest) {
    const url = new URL(`${protocol}//${hostname}${port ? `:${port}` : ''}${path}`);
    url.search = new URLSearchParams(query).toString();
    const response = await proxiedFetch(url.href, process.env)(url.href, { method, headers, body });
    return {
      response: {
        statusCode: response.status,
        headers: Object.fromEntries(response.headers),
        body: new Uint8Array(await response.arrayBuffer()),
      },
    };
  },
};

const { regionOfModel, usualRegion, needsCredentials } = workerData as AwsQuery;
const named = regionOfModel || process.env['AWS_REGION'] || process.env['AWS_DEFAULT_REGION'];
const region = named || (await new BedrockRuntimeClient({}).config.region().catch(() => usualRegion));
const { config } = new BedrockRuntimeClient({ region });
const { url } = config.endpointProvider({
  Region: region,
  UseFIPS: await config.useFipsEndpoint(),
  UseDualStack: await config.useDualstackEndpoint(),
  Endpoint: config.ignoreConfiguredEndpointUrls ? undefined : await config.serviceConfiguredEndpoint?.(),
});
const credentials = needsCredentials
  ? await defaultProvider({ clientConfig: { requestHandler }, parentClientConfig: { region } })()
  : undefined;
parentPort?.postMessage({ region, baseUrl: url.href, credentials } satisfies AwsSettings);
