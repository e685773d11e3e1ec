import { CoppiceError, enumNames, ProblemCode } from '@coppice/protocol';

export function invalid(message: string): CoppiceError {
  return new CoppiceError(ProblemCode.INVALID_ARGUMENT, message);
}

export function overLimit(message: string): CoppiceError {
  return new CoppiceError(ProblemCode.LIMIT_EXCEEDED, message);
}

/** A caller's text, short and escaped, for an error message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80).toWellFormed()}…` : text);
}

export function checkBytes(field: string, text: string, maxBytes: number): void {
  const bytes = Buffer.byteLength(text);
  if (bytes <= maxBytes) return;
  const limit = maxBytes % 2 ** 20 === 0 ? `${maxBytes / 2 ** 20} MB` : `${maxBytes} bytes`;
  throw overLimit(`${field} has ${bytes} bytes, and the limit is ${limit}.`);
}

/** Protobuf lets any number through as an enum. */
export function checkEnum(field: string, values: Record<string, number>, value: number): void {
  if (!Object.values(values).includes(value))
    throw invalid(`${field} must be one of ${enumNames(values).join(', ')}.`);
}

export function requireField(field: string, value: string): void {
  if (value === '') throw invalid(`${field} is required.`);
}
