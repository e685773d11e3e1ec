import { CoppiceError, ProblemCode } from '@coppice/protocol';
import type { AssistantMessage } from '@earendil-works/pi-ai';
import { getOverflowPatterns } from '@earendil-works/pi-ai/utils/overflow';
import type { Endpoint } from '../providers/endpoint';
import type { ProviderFailure } from './provider-failure';

// Statuses alone don't tell these apart: a spent quota and a rate limit are both 429, and most of the rest 400.
const NO_CREDIT =
  /insufficient.(quota|credits|balance)|credit balance|billing.(hard.limit|error|not.active)|usage limits|PerDay|limit: 0\b/i;
/** Limits for a stretch of time. Spent credit doesn't come back by itself, and a limit of 0 is never met. */
const USAGE_LIMIT = /subscription_sharing_usage_limit|usage limits|PerDay/i;
const BAD_KEY = /api.key.(not valid|invalid|expired)|(invalid|incorrect).(x-)?api.key|authentication_error/i;
const NO_CLOUD_CREDENTIALS =
  /could not (load|resolve).{0,20}credentials|token is expired|SSO session|invalid_grant|credentials?.{0,20} file/i;
const RATE_LIMIT = /rate.?limit|too many requests|throttling/i;
const OVERFLOW = [
  /context.(length|window|size|limit)|(prompt|input) (is )?too (long|large)|too many (input )?tokens/i,
  /token count.*exceeds|maximum (allowed )?(prompt|input) length|request.too.large|exceed.{0,20}token limit/i,
  ...getOverflowPatterns(),
];
const BAD_REASONING =
  /(thinking|thought).{0,80}signature|signature.{0,80}(thinking|thought)|`(redacted_)?thinking`|bound to a different conversation|encrypted.content|reasoning_content|'reasoning' item|type 'reasoning'/i;
const NO_SUCH_MODEL =
  /model.not.found|model identifier is invalid|(unknown|invalid|no such|not a valid) model|model.{0,100}(not found|does not exist)/i;
const BAD_CERTIFICATE = /certificate|CERT_|ERR_SSL|ERR_TLS/;
/** llama.cpp says these with a 500, though no retry can help. */
const BAD_TEMPLATE = /requires --jinja|Jinja Exception|Unable to generate parser/i;
/** Why a ChatGPT plan doesn't serve a request, and what to do. Signing in again helps with none of them. */
const PLAN_REFUSALS: readonly (readonly [RegExp, string, string])[] = [
  [
    /workplace_individual_usage_limit/,
    'Your limit in the ChatGPT workspace is reached',
    "Ask the workspace's admin to raise it.",
  ],
  [
    /subscription_sharing_usage_limit/,
    "Your ChatGPT plan's limit is reached",
    'See https://chatgpt.com/settings/usage.',
  ],
  [
    /subscription_sharing_(user_not_eligible|route_not_supported|unsupported_capability)|chatpass_v2_/,
    "Your ChatGPT plan doesn't cover this request",
    'Choose another model, or use an API key: run `coppice login openai`.',
  ],
];
const DECLINED =
  /refusal|content.?filter|safety|sensitive|blocklist|prohibited|spii|recitation|guardrail|model_armor/i;

/** Whether the model or a filter ended the reply for what it said, or was asked. */
export function isDeclined({ rawStopReason = '', errorMessage = '' }: Partial<AssistantMessage>): boolean {
  return DECLINED.test(rawStopReason) || /^(Google|Vertex)[\w ]* prompt blocked/.test(errorMessage);
}

export function isUsageLimit({ evidence }: ProviderFailure): boolean {
  return USAGE_LIMIT.test(evidence) && !/limit: 0\b/.test(evidence);
}

export function classifyFailure(failure: ProviderFailure, endpoint: Endpoint, model: string): CoppiceError {
  const { status, detail, evidence } = failure;
  const { provider, baseUrl, configFile, keyAdvice } = endpoint;
  const problem = (code: ProblemCode, cause: string, advice: string, retryable?: boolean): CoppiceError =>
    new CoppiceError(code, `${cause} (${status ? `HTTP ${status}: ` : ''}${detail}). ${advice}`.trim(), {
      retryable,
    });
  const checkAddress = `providers.${provider}.baseUrl in ${configFile}`;

  if (failure.isUnreachable) {
    const cause = `Can't reach the provider ${provider} at ${baseUrl}`;
    return BAD_CERTIFICATE.test(evidence)
      ? problem(
          ProblemCode.MODEL_UNAVAILABLE,
          cause,
          'Check http against https. For a private authority, start Coppice with NODE_EXTRA_CA_CERTS.',
          false,
        )
      : problem(
          ProblemCode.MODEL_UNAVAILABLE,
          cause,
          `Check that the server is running, the network, any proxy variables, and ${checkAddress}.`,
        );
  }
  const [, planCause, planAdvice = ''] = PLAN_REFUSALS.find(([pattern]) => pattern.test(evidence)) ?? [];
  if (planCause) return problem(ProblemCode.MODEL_REFUSED, planCause, planAdvice);
  if (status === 402 || NO_CREDIT.test(evidence)) {
    return problem(
      ProblemCode.MODEL_REFUSED,
      `The account at ${provider} is out of quota or credit`,
      'Check its plan and billing, or choose another model.',
    );
  }
  if (endpoint.credential?.kind === 'cloud' && status === undefined && NO_CLOUD_CREDENTIALS.test(evidence)) {
    return problem(ProblemCode.MODEL_AUTH, `No cloud credentials for ${provider} could be loaded`, keyAdvice);
  }
  if (status === 401 || BAD_KEY.test(evidence)) {
    const refused = { key: 'API key', cloud: 'credentials', chatgpt: 'sign-in' }[
      endpoint.credential?.kind ?? 'key'
    ];
    return problem(ProblemCode.MODEL_AUTH, `The provider ${provider} refused the ${refused}`, keyAdvice);
  }
  if (status === 403) {
    return problem(ProblemCode.MODEL_AUTH, `The provider ${provider} denied access to ${model}`, keyAdvice);
  }
  if (status === 429 || RATE_LIMIT.test(evidence)) {
    return problem(
      ProblemCode.MODEL_RATE_LIMITED,
      `The provider ${provider} is limiting the rate of requests`,
      // Whoever retries knows how long to wait.
      '',
    );
  }
  if (status === 413 || OVERFLOW.some((pattern) => pattern.test(evidence))) {
    return problem(
      ProblemCode.MODEL_CONTEXT_OVERFLOW,
      `The conversation is too long for ${model}`,
      'Choose a model with a larger context window, or start a new session.',
    );
  }
  if (BAD_REASONING.test(evidence) && (status ?? 400) === 400) {
    return problem(
      ProblemCode.MODEL_BAD_SIGNATURE,
      `The provider ${provider} refused the reasoning of an earlier reply`,
      'Continue with another model or effort.',
    );
  }
  if (status === 404 || NO_SUCH_MODEL.test(evidence)) {
    return problem(
      ProblemCode.MODEL_UNKNOWN,
      `The provider ${provider} doesn't know the model ${model}`,
      `Check the name, and that ${baseUrl} serves the ${endpoint.api} API.`,
    );
  }
  if (status === undefined) {
    return problem(
      ProblemCode.MODEL_UNAVAILABLE,
      `The provider ${provider} broke off its reply`,
      'Try again.',
    );
  }
  if (BAD_TEMPLATE.test(evidence)) {
    return problem(
      ProblemCode.MODEL_REFUSED,
      `The server's chat template for ${model} can't take the request`,
      'Start llama-server with --jinja, and a template that supports tools.',
    );
  }
  if (status >= 500 || status === 408 || status === 409) {
    return problem(
      ProblemCode.MODEL_UNAVAILABLE,
      `The provider ${provider} is failing or overloaded`,
      'Try again later, or choose another model.',
    );
  }
  return status < 400
    ? problem(
        ProblemCode.MODEL_REFUSED,
        `The provider ${provider} redirected the request`,
        `Put its final address in ${checkAddress}.`,
      )
    : problem(
        ProblemCode.MODEL_REFUSED,
        `The provider ${provider} refused the request to ${model}`,
        "Check the model's settings, or choose another model.",
      );
}

/** The kinds of attachment that may have caused a failure. */
export function suspectedAttachments(
  { status, evidence }: ProviderFailure,
  { code }: CoppiceError,
): string[] {
  if (code === ProblemCode.MODEL_CONTEXT_OVERFLOW) return status === 413 ? ['image', 'pdf'] : ['pdf'];
  if (status === undefined || code === ProblemCode.MODEL_AUTH || code === ProblemCode.MODEL_RATE_LIMITED)
    return [];
  if (/\b(pdf|document)|invalid_file/i.test(evidence)) return ['pdf'];
  return /image|\bvision|multi-?modal/i.test(evidence) ? ['image'] : [];
}
