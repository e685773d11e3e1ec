import { ExportFormat } from '@coppice/protocol';
import { Option } from 'commander';
import { enumParser, nonEmpty } from './flags';
import type { CommandSpec } from './grammar';

export const exportCommand = (): CommandSpec => ({
  usage: 'export <id>',
  summary: 'save a session as one self-contained file',
  details: 'A page opens in the browser. JSONL opens in pi, and `session import` takes it back with no loss.',
  options: [
    new Option('--format <format>', 'html or jsonl (default: html, unless --out ends in .jsonl)').argParser(
      enumParser(ExportFormat),
    ),
    new Option('--out <file>', "a file or a folder (default: the session's directory)").argParser(nonEmpty),
    new Option('--no-open', "don't open the browser"),
  ],
  load: () => import('../commands/session/export'),
});
