import { hasProblem, ProblemCode } from '@coppice/protocol';
import { type Document, isScalar, visit } from 'yaml';
import { configSchema } from '../config/schema';
import { parseYaml, parseYamlDocument } from '../files/parse-yaml';

export interface CleanConfig {
  readonly bytes: Buffer;
  /** The keys that were taken out, as in `providers.local.headers.X-Key`. */
  readonly removed: string[];
}

/** Undefined for a file with a mistake, which may well be a key in a place where none belongs. */
export function configWithoutSecrets(bytes: Buffer): CleanConfig | undefined {
  const text = new TextDecoder().decode(bytes);
  try {
    const removed = headerNames(text);
    const document = parseYamlDocument('config.yml', text);
    if (!removeHeaders(document)) return { bytes, removed };
    const clean = document.toString({ lineWidth: 0, verifyAliasOrder: false });
    return headerNames(clean).length === 0 ? { bytes: Buffer.from(clean), removed } : undefined;
  } catch (error) {
    if (hasProblem(error, ProblemCode.BAD_CONFIG)) return undefined;
    throw error;
  }
}

function headerNames(text: string): string[] {
  return Object.entries(parseYaml('config.yml', text, configSchema).providers).flatMap(
    ([name, { headers }]) => Object.keys(headers).map((header) => `providers.${name}.headers.${header}`),
  );
}

/** At any depth, since a merge key can bring them in from elsewhere. */
function removeHeaders(document: Document): boolean {
  let found = false;
  visit(document, {
    Pair(_, { key }) {
      if (!isScalar(key) || key.value !== 'headers') return undefined;
      found = true;
      return visit.REMOVE;
    },
  });
  return found;
}
