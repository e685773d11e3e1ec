import { CoppiceError, ProblemCode } from '@coppice/protocol';
import pino, { type DestinationStream, type Logger } from 'pino';
import { currentTraceId } from './tracing/spans';

export type { Logger };

const LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'];
const MAX_UNWRITTEN_BYTES = 1024 * 1024;
const STDERR = 2;

let output: DestinationStream | undefined;

export const silentLogger: Logger = pino({ level: 'silent' }, { write() {} });

/** Writes a JSON line a record. The name is the service's, and labels the spans of its RPCs too. */
export function createLogger(
  name: string,
  destination: DestinationStream = (output ??= openOutput(STDERR)),
): Logger {
  return pino(
    {
      name,
      level: configuredLevel(),
      base: { pid: process.pid },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      serializers: { err: pino.stdSerializers.err, error: pino.stdSerializers.err },
      mixin: () => ({ traceId: currentTraceId() }),
    },
    destination,
  );
}

/** Has later loggers write to an open file, where stderr belongs to another program. */
export function sendLogsTo(fd: number): void {
  output = openOutput(fd);
}

function configuredLevel(): string {
  const level = process.env.COPPICE_LOG_LEVEL?.trim().toLowerCase() || 'info';
  if (LEVELS.includes(level)) return level;
  throw new CoppiceError(
    ProblemCode.BAD_CONFIG,
    `COPPICE_LOG_LEVEL is "${level}". Use one of ${LEVELS.join(', ')}.`,
  );
}

function openOutput(fd: number): DestinationStream {
  // Synchronous, so that the last lines before a crash are there to read.
  const destination = pino.destination({ dest: fd, sync: true, maxLength: MAX_UNWRITTEN_BYTES });
  // A log on a full disk must not end the process, and there is nowhere left to report it.
  destination.on('error', () => {});
  // Given its flushSync, pino would call that after a fatal line, and it retries for as long as the disk is full.
  return { write: (line) => void destination.write(line) };
}
