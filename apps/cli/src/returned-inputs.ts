import type { GatewayLink } from '@coppice/client';
import { type Input, required } from '@coppice/protocol';
import { size } from './render/words';
import { type Line, styled } from './screen/screen';

/** A response leaves messages out once it is large; their owner still needs them back. */
export async function withMessages(link: GatewayLink, cleared: readonly Input[]): Promise<Input[]> {
  const whole: Input[] = [];
  for (const input of cleared) {
    const request = { sessionId: input.sessionId, submissionId: input.id };
    const response = input.message ? undefined : await link.call(({ inputs }) => inputs.getInput(request));
    whole.push(response ? required(response.status?.input, 'input') : input);
  }
  return whole;
}

/** The messages in full, with a blank line between them, ready to be sent again. */
export function returnedLines(inputs: readonly Pick<Input, 'message'>[]): Line[] {
  return inputs.flatMap(({ message }, index) => [
    ...(index > 0 ? [''] : []),
    message?.text.trimEnd() ?? '',
    ...(message?.attachments ?? []).map(({ name, blob }) =>
      styled('dim', `[attached: ${name}, ${size(blob?.sizeBytes ?? 0)}]`),
    ),
  ]);
}
