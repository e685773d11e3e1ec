// Turns a downloaded body into text for the model.
import { on } from 'node:events';
import { MIMEType } from 'node:util';
import { Worker } from 'node:worker_threads';
import { describeError } from '@coppice/protocol';
import { clip, looksBinary } from '@coppice/tools';
import { type Download, unlessAborted } from './download';
import { WORKER_URL } from './worker/location';
import type { Conversion } from './worker/main';

const HTML_TYPE = /^(text\/html|application\/xhtml\+xml)$/;
const TEXT_TYPE = /^text\/|^application\/(x-)?(json|ndjson|xml|yaml|toml|javascript|sh)$|\+(json|xml)$/;
const HTML_START = /^\s*<(!doctype html|html)[\s>]/i;
const DECLARED_CHARSET = /<meta\s[^>]*charset\s*=\s*["']?([\w-]+)/i;
/** Browsers look this far for a page's charset. */
const PRESCAN_BYTES = 1024;
const CONVERSION_MS = 30_000;
/** If finding the main content takes longer, the whole page is returned. */
const MAIN_CONTENT_MS = 5000;
const CONVERSION_MEMORY_MB = 512;

let lastConversion: Promise<unknown> = Promise.resolve();

/** An answer with no type is judged by its content. */
export function checkType(contentType: string): void {
  const type = parseType(contentType)?.essence;
  if (type && !HTML_TYPE.test(type) && !TEXT_TYPE.test(type)) throw notText(clip(type, 100));
}

export async function pageText({ url, contentType, body }: Download, signal: AbortSignal): Promise<string> {
  const type = parseType(contentType);
  const start = body.toString('latin1', 0, PRESCAN_BYTES);
  const isHtml = type ? HTML_TYPE.test(type.essence) : HTML_START.test(start);
  const declared = type?.params.get('charset') ?? (isHtml ? DECLARED_CHARSET.exec(start)?.[1] : undefined);
  const text = decode(body, charsetByMark(start) ?? declared);
  if (looksBinary(Buffer.from(text.slice(0, PRESCAN_BYTES)))) throw notText('binary');
  if (!isHtml) return text;
  // A page can take much memory, so they take turns.
  const conversion = lastConversion.then(() => toMarkdown(text, url, signal));
  lastConversion = conversion.catch(() => undefined);
  return unlessAborted(conversion, signal);
}

/** A large page takes seconds, which on this thread would hold up every session's calls. */
async function toMarkdown(html: string, url: URL, stop: AbortSignal): Promise<string> {
  stop.throwIfAborted();
  const worker = new Worker(WORKER_URL, {
    workerData: { html, url: url.href },
    resourceLimits: { maxOldGenerationSizeMb: CONVERSION_MEMORY_MB },
    execArgv: [],
    // The library logs what it can't parse, which is the page's text and doesn't belong in the host's log.
    stdout: true,
    stderr: true,
  });
  for (const output of [worker.stdout, worker.stderr]) output.resume();
  const late = new AbortController();
  let timer = setTimeout(() => late.abort(), CONVERSION_MS);
  let markdown: string | undefined;
  try {
    const messages = on(worker, 'message', { signal: AbortSignal.any([stop, late.signal]) });
    for await (const [conversion] of messages as AsyncIterable<[Conversion]>) {
      markdown = conversion.markdown;
      if (conversion.isLast) break;
      clearTimeout(timer);
      timer = setTimeout(() => late.abort(), MAIN_CONTENT_MS);
    }
    return markdown ?? '';
  } catch (cause) {
    if (markdown !== undefined && !stop.aborted) return markdown;
    const why = late.signal.aborted ? `it took over ${CONVERSION_MS / 1000} seconds` : describeError(cause);
    throw new Error(`The page couldn't be turned into Markdown: ${why}`, { cause });
  } finally {
    clearTimeout(timer);
    await worker.on('error', () => undefined).terminate();
  }
}

function parseType(contentType: string): MIMEType | undefined {
  try {
    return new MIMEType(contentType);
  } catch {
    return undefined;
  }
}

function charsetByMark(start: string): string | undefined {
  if (start.startsWith('\xEF\xBB\xBF')) return 'utf-8';
  if (start.startsWith('\xFF\xFE')) return 'utf-16le';
  return start.startsWith('\xFE\xFF') ? 'utf-16be' : undefined;
}

function decode(body: Buffer, charset = 'utf-8'): string {
  try {
    // Without `stream`, some versions of Node take Windows-1252 for Latin-1.
    const decoder = new TextDecoder(charset);
    return decoder.decode(body, { stream: true }) + decoder.decode();
  } catch {
    // No such charset is known.
    return body.toString();
  }
}

function notText(kind: string): Error {
  return new Error(`The answer is ${kind}, and web_fetch reads only HTML, text and JSON.`);
}
