/** What the providers' SDKs read from the process, whatever they are given. */
const READ_BY_SDKS =
  /^((ANTHROPIC|OPENAI|AZURE_OPENAI|GEMINI|GOOGLE|GCLOUD|PI)_|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|PROFILE|(DEFAULT_)?REGION|BEARER_TOKEN_|BEDROCK_|ENDPOINT_URL))/;

let whole = process.env;

/** The environment that the process was started with, hidden variables included. */
export function processEnvironment(): NodeJS.ProcessEnv {
  return whole;
}

/**
 * Takes the providers' variables out of `process.env`. One process serves many sessions, and none may be sent with
 * the account, project or headers of whoever started it.
 */
export function hideProviderVariables(): void {
  whole = { ...process.env };
  for (const name of Object.keys(whole)) {
    if (READ_BY_SDKS.test(name)) Reflect.deleteProperty(process.env, name);
  }
  // Coppice retries by itself, where the user can see it.
  process.env['AWS_MAX_ATTEMPTS'] = '1';
  // A request's address comes from its session's AWS settings, and never from the process's files.
  process.env['AWS_IGNORE_CONFIGURED_ENDPOINT_URLS'] = 'true';
  process.env['AWS_USE_FIPS_ENDPOINT'] = 'false';
  process.env['AWS_USE_DUALSTACK_ENDPOINT'] = 'false';
  // The SDK is bundled, so what its later versions need is no concern of the user's.
  process.env['AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED'] = 'true';
}
