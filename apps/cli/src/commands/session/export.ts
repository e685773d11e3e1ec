import { pathToFileURL } from 'node:url';
import { CoppiceError, describeError, enumName, ExportFormat, ProblemCode } from '@coppice/protocol';
import open from 'open';
import type { Cli, Report } from '../../cli';
import { destinationOf, formatOf } from '../../export/destination';
import { saveExport } from '../../export/save-export';
import { openSession } from '../../gateway';

interface ExportFlags {
  readonly format?: ExportFormat;
  readonly out?: string;
  readonly open: boolean;
}

export async function run(cli: Cli, [id]: string[], flags: ExportFlags): Promise<Report> {
  const { link, session } = await openSession(cli, id);
  const format = flags.format ?? formatOf(flags.out);
  const path = await destinationOf(session, format, flags.out);
  const interrupted = cli.takeInterrupts();
  await saveExport(link, { sessionId: session.id, format }, path, interrupted).catch((cause: unknown) => {
    interrupted.throwIfAborted();
    if (cause instanceof CoppiceError) throw cause;
    throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, `Can't write ${path}: ${describeError(cause)}`, {
      cause,
    });
  });

  const opens = flags.open && format === ExportFormat.HTML && cli.format === 'text' && cli.screen.isWatched;
  return {
    json: { path, sessionId: session.id, format: enumName(ExportFormat, format) },
    lines: [path],
    notes: opens ? await openBrowser(path) : [],
  };
}

function openBrowser(path: string): Promise<string[]> {
  return open(pathToFileURL(path).href).then(
    // A machine with no desktop has no opener, and the path has been printed.
    (opener) => (opener.on('error', () => undefined), []),
    (error: unknown) => [`The browser didn't open: ${describeError(error)}`],
  );
}
