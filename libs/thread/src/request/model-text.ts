/** Providers refuse lone surrogates, and some refuse NUL. */
export function wellFormed(text: string): string {
  return text.toWellFormed().replaceAll('\0', '\uFFFD');
}

/** Keeps about `maxBytes` of UTF-8, half from each end, and says what is missing in between. */
export function keepEnds(text: string, maxBytes: number, howToReadTheRest = ''): string {
  const totalBytes = Buffer.byteLength(text);
  if (totalBytes <= maxBytes) return text;
  const half = Math.floor(maxBytes / 2);
  const head = text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(half)).read);
  const end = Buffer.from(text.slice(Math.max(0, text.length - half - 1)));
  let start = end.length - half;
  while (isContinuationByte(end[start])) start++;
  const missingBytes = totalBytes - Buffer.byteLength(head) - (end.length - start);
  const note = `${missingBytes} bytes are left out here, to fit the model's context. ${howToReadTheRest}`;
  return `${head}\n[${note.trim()}]\n${end.toString('utf8', start)}`;
}

function isContinuationByte(byte = 0): boolean {
  return (byte & 0b1100_0000) === 0b1000_0000;
}
