import { Entry, type Prediction, PredictionOutcome, ProblemCode } from '@coppice/protocol';

const MAX_CHARACTERS = 1000;

const SCHEMA = {
  type: 'object',
  properties: { suggestion: { type: ['string', 'null'] } },
  required: ['suggestion'],
  additionalProperties: false,
};

/** It is asked for in words, since not every API can enforce a schema. */
export const JSON_DEMAND = `Answer with JSON alone, in this schema: ${JSON.stringify(SCHEMA)}`;

export type Verdict = Pick<Prediction, 'outcome'> & Partial<Pick<Prediction, 'text' | 'problem'>>;

/** The last message of a request. */
export function question(prompt: string): Entry {
  const userMessage = { text: `${prompt}\n\n${JSON_DEMAND}` };
  return Entry.create({ id: Number.MAX_SAFE_INTEGER, body: { kind: { $case: 'userMessage', userMessage } } });
}

export function readSuggestion(reply: string): Verdict {
  const suggestion = suggestionIn(reply.slice(reply.indexOf('{'), reply.lastIndexOf('}') + 1));
  if (suggestion === null) return { outcome: PredictionOutcome.NONE };
  if (typeof suggestion !== 'string')
    return unusable("The model's prediction wasn't the JSON that it was asked for.");

  // It is drawn in a terminal, and one key puts it in the composer.
  const text = suggestion
    .toWellFormed()
    .split(/[\p{Cc}\p{Zl}\p{Zp}]+/u)
    .map((line) => line.trim())
    .filter(Boolean)
    .join(' ');
  if (text === '') return { outcome: PredictionOutcome.NONE };
  if ([...text].length > MAX_CHARACTERS)
    return unusable(`The model's prediction was over ${MAX_CHARACTERS} characters long.`);
  return { outcome: PredictionOutcome.PREDICTED, text };
}

export function unusable(message: string, code: ProblemCode = ProblemCode.MODEL_REFUSED): Verdict {
  return { outcome: PredictionOutcome.UNAVAILABLE, problem: { code, message, retryable: false } };
}

function suggestionIn(json: string): unknown {
  try {
    return (JSON.parse(json) as { suggestion?: unknown }).suggestion;
  } catch {
    return undefined;
  }
}
