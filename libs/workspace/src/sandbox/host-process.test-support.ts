// A toolbox in a process of its own, which a test runs as another user, or kills. It is bundled first.
import dns from 'node:dns/promises';
import { type Answer, type ApprovalRequest, ToolResult } from '@coppice/protocol';
import { Toolbox } from '../toolbox';
import type { CallScope } from '../toolbox-contract';

export type ToHost =
  | { readonly id: number; readonly name: string; readonly args: object; readonly scope: CallScope }
  | { readonly id: number; readonly answer: Answer }
  | { readonly id: number; readonly stop: true };

export type FromHost = { readonly id: number } & (
  | { readonly result: ToolResult }
  | { readonly question: ApprovalRequest }
  | { readonly output: string }
);

/** No name leaves the machine. */
const ADDRESSES: Record<string, string> = { localhost: '127.0.0.1', 'inward.test': '127.0.0.1' };
Object.assign(dns, {
  lookup: async (host: string) => (ADDRESSES[host] ? [{ address: ADDRESSES[host] }] : []),
});

const toolbox = new Toolbox();
const answering = new Map<number, (answer: Answer) => void>();
const stopping = new Map<number, AbortController>();
const send = (message: FromHost): unknown => process.send?.(message);

process.on('message', (message: ToHost) => {
  if ('answer' in message) answering.get(message.id)?.(message.answer);
  else if ('stop' in message) stopping.get(message.id)?.abort();
  else void call(message).then((result) => send({ id: message.id, result }));
});
process.once('disconnect', () => void toolbox.close().then(() => process.exit()));

async function call({ id, name, args, scope }: Extract<ToHost, { name: string }>): Promise<ToolResult> {
  const ask = (question: ApprovalRequest): Promise<Answer> => {
    send({ id, question });
    return new Promise((resolve) => answering.set(id, resolve));
  };
  const stop = new AbortController();
  stopping.set(id, stop);
  const prepared = await toolbox.prepare({ id: 'call', name, arguments: JSON.stringify(args) }, scope);
  if (prepared.kind === 'refused') return prepared.result;
  if (prepared.kind !== 'runnable' || !prepared.run) throw new Error(`A ${prepared.kind} has no result`);
  if (prepared.approval && (await ask(prepared.approval)).kind?.$case !== 'approve')
    return ToolResult.create({ text: 'Not approved.' });
  return prepared.run({
    signal: stop.signal,
    ask,
    onOutput: (output) => send({ id, output }),
    saveBlob: async () => ({ sha256: '', sizeBytes: 0 }),
    recordChanges: async () => undefined,
  });
}
