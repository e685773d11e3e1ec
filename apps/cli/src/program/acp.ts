import { Option } from 'commander';
import { approvalOption, nonEmpty } from './flags';
import type { CommandSpec } from './grammar';

export const acpCommand = (): CommandSpec => ({
  usage: 'acp',
  summary: 'serve an editor, with the Agent Client Protocol on stdin and stdout',
  details: 'An editor such as Zed runs this itself. The flags hold for the sessions that it makes.',
  options: [
    new Option('--role <name>', '`coppice profile roles` lists them').argParser(nonEmpty),
    new Option('-m, --model <model>', 'provider/model, a virtual model, or demo').argParser(nonEmpty),
    approvalOption(),
  ],
  load: () => import('../commands/acp'),
});
