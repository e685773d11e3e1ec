/** Ids and names come from callers, and must never act as a separator or a wildcard. */
export const token = (text: string): string => Buffer.from(text).toString('base64url') || '_';
