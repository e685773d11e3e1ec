import type { FakeModel, FakeRequest } from '@coppice/testing';

type Respond = Parameters<FakeModel['respondBy']>[0];
interface Call {
  readonly name: string;
  readonly arguments: object;
}

export const call = (name: string, args: object): Call => ({ name, arguments: args });
export const task = (prompt: string): Call => call('task', { prompt });
export const touch = (name: string): Call => call('bash', { command: `touch ${name}` });
export const results = ({ messages }: FakeRequest): string[] =>
  messages.filter(({ role }) => role === 'tool').map(({ text }) => text);

/** Each prompt names the calls that it leads to. The reply after those repeats their results. */
export function respondByPrompt(model: FakeModel, callsByPrompt: Record<string, Call[] | Respond>): void {
  model.respondBy((request) => {
    const calls = callsByPrompt[request.prompt];
    if (typeof calls === 'function') return calls(request);
    return calls && request.messages.at(-1)?.role === 'user'
      ? { toolCalls: calls }
      : `${request.prompt}(${results(request).join()})`;
  });
}
