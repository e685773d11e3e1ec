import type { Cli, Report } from '../cli';
import { ensureGatewayFor } from '../ensure-gateway';
import { UsageError } from '../failure';
import { type ChatFlags, checkWorktreeFlags } from '../program/chat-flags';
import { checkAttachments, readText } from '../read-input';

export async function run(cli: Cli, words: string[], flags: ChatFlags): Promise<Report> {
  const { attach: paths = [] } = flags;
  checkWorktreeFlags(flags);
  await checkAttachments(paths);
  const text = await readText(words, cli.stdin);
  if (text.trim() === '' && paths.length === 0) {
    throw new UsageError('The prompt is empty, so nothing was sent. Give one, or - to read it from stdin.');
  }
  // If the gateway has to be started, gRPC and the rest of this command load in the meantime.
  const [endpoint, { sendPrompt }] = await Promise.all([
    ensureGatewayFor(cli),
    import('../turn/send-prompt'),
  ]);
  return sendPrompt(cli, endpoint, text, flags);
}
