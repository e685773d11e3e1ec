import { hasProblem, ProblemCode } from '@coppice/protocol';
import { type Document, isScalar, visit } from 'yaml';
import { configSchema } from '../config/schema';
import { parseYaml, parseYamlDocument } from '../files/parse-yaml';

export interface CleanConfig {
  readonly bytes: Buffer;
  /** What was taken out, with keys such as `providers.local.headers.X-Key`. */
  readonly removed: { key: string; reason: string }[];
}

/** Undefined for a file with a mistake, which may well be a key in a place where none belongs. */
export function configWithoutSecrets(bytes: Buffer): CleanConfig | undefined {
  const text = new TextDecoder().decode(bytes);
  try {
    const removed = possibleSecrets(text);
    const document = parseYamlDocument('config.yml', text);
    if (!removeSecrets(document)) return { bytes, removed };
    const clean = document.toString({ lineWidth: 0, verifyAliasOrder: false });
    return possibleSecrets(clean).length === 0 ? { bytes: Buffer.from(clean), removed } : undefined;
  } catch (error) {
    if (hasProblem(error, ProblemCode.BAD_CONFIG)) return undefined;
    throw error;
  }
}

function possibleSecrets(text: string): CleanConfig['removed'] {
  const { providers, mcpServers } = parseYaml('config.yml', text, configSchema);
  return [
    ...Object.entries(providers)
      .flatMap(([name, { headers }]) => Object.keys(headers).map((header) => `${name}.headers.${header}`))
      .map((key) => ({ key: `providers.${key}`, reason: 'a header may be a key' })),
    ...Object.keys(mcpServers).map((name) => ({
      key: `mcpServers.${name}`,
      reason: "a server's variables, headers, arguments and URL may hold keys",
    })),
  ];
}

/** At any depth, since a merge key can bring them in from elsewhere. */
function removeSecrets(document: Document): boolean {
  let found = false;
  visit(document, {
    Pair(_, { key }) {
      if (!isScalar(key) || (key.value !== 'headers' && key.value !== 'mcpServers')) return undefined;
      found = true;
      return visit.REMOVE;
    },
  });
  return found;
}
