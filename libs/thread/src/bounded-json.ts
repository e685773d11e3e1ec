import { LIMITS } from '@coppice/protocol';

/** The limit that a JSON text is over, if any. Asked before parsing, since brackets alone can take gigabytes to parse. */
export function jsonLimitPassed(json: string, maxValues: number = LIMITS.jsonValues): string | undefined {
  let [depth, values] = [0, 1];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') at = closingQuote(json, at);
    else if (character === '}' || character === ']') depth--;
    else if (character === ',' || character === '{' || character === '[') {
      if (character !== ',' && ++depth > LIMITS.jsonNesting) return `${LIMITS.jsonNesting} levels of nesting`;
      if (!isClosedAt(json, at + 1) && ++values > maxValues)
        return `${maxValues.toLocaleString('en')} JSON values`;
    }
  }
  return undefined;
}

/** Undefined for what isn't JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Undefined for what isn't JSON, or is over a limit. */
export function parseBoundedJson(json: string, maxValues?: number): unknown {
  return jsonLimitPassed(json, maxValues) ? undefined : parseJson(json);
}

function isClosedAt(json: string, at: number): boolean {
  return json[at] === '}' || json[at] === ']';
}

function closingQuote(json: string, opening: number): number {
  for (let at = json.indexOf('"', opening + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (json[at - backslashes - 1] === '\\') backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return json.length;
}
