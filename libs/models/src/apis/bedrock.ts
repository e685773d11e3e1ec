import { proxySettings } from '@coppice/runtime/proxied-fetch';
import type { Adjustments, ApiCall } from './api';
import { awsSettings } from './aws-settings';

/** AWS's own address for a region. */
const REGIONAL_URL = /^https:\/\/bedrock-runtime(?:-fips)?\.([a-z\d-]+)\.amazonaws\.com(?:\.cn)?(?:\/|$)/;
/** Bedrock refuses a history that has calls unless the request has a tool. */
const NO_TOOLS = {
  toolSpec: {
    name: 'no_tools',
    description: 'No tool can be used now. Never call this.',
    inputSchema: { json: { type: 'object', properties: {} } },
  },
};

interface ConverseRequest {
  messages: { content: { toolUse?: object }[] }[];
  inferenceConfig: { maxTokens?: number };
  toolConfig?: { tools: object[] };
  additionalModelRequestFields?: object;
}

/** AWS's SDK signs and sends its own requests, so it gets the session's variables in place of our fetch. */
export async function adjust({ endpoint, model, key, env, maxOutputTokens }: ApiCall): Promise<Adjustments> {
  const settings = await awsSettings(
    {
      regionOfModel: /^arn:[\w-]+:bedrock:([a-z\d-]+):/.exec(model.id)?.[1],
      usualRegion: REGIONAL_URL.exec(endpoint.baseUrl)?.[1] ?? 'us-east-1',
      needsCredentials: endpoint.credential?.kind === 'cloud',
    },
    env,
  );
  const baseUrl = endpoint.isHosted ? settings.baseUrl : endpoint.baseUrl;
  const { accessKeyId = '', secretAccessKey = '', sessionToken = '' } = settings.credentials ?? {};
  const { proxy, noProxy } = proxySettings(baseUrl, env);
  const variables = {
    ...(env as Record<string, string>),
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_SESSION_TOKEN: sessionToken,
    // Given a profile, pi-ai has the SDK look for it in the process's files.
    AWS_PROFILE: '',
    // Given a region, pi-ai takes its plain address in place of its FIPS one.
    AWS_REGION: REGIONAL_URL.test(baseUrl) && baseUrl.includes('-fips.') ? '' : settings.region,
    AWS_DEFAULT_REGION: '',
    // pi-ai would fill an empty one from the process.
    http_proxy: proxy,
    https_proxy: proxy,
    no_proxy: proxy ? noProxy || ',' : '*',
    // pi-ai makes a client for each request and never closes it, and its HTTP/2 session would stay open.
    AWS_BEDROCK_FORCE_HTTP1: '1',
    AWS_BEARER_TOKEN_BEDROCK: key,
    ...(!endpoint.credential && { AWS_BEDROCK_SKIP_AUTH: '1' }),
  };
  return {
    model: { baseUrl },
    options: { apiKey: undefined, fetch: undefined, env: variables },
    patchRequest(request: ConverseRequest) {
      // A budget for thinking must be under a stated limit.
      if (maxOutputTokens === undefined && !request.additionalModelRequestFields)
        delete request.inferenceConfig.maxTokens;
      if (request.messages.some(({ content }) => content.some((block) => block.toolUse)))
        request.toolConfig ??= { tools: [NO_TOOLS] };
    },
  };
}
