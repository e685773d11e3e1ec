import { type EntryBody, type ReplyPart, ToolStatus } from '@coppice/protocol';
import { callSubject } from '@coppice/thread';
import type { Said } from './bodies';
import { Recent } from './recent';
import { idOf } from './shape';

export interface Output extends Said {
  readonly isError: boolean;
  readonly toolName?: string;
  readonly diff?: string;
  readonly durationMs?: number;
}

const REMEMBERED_CALLS = 1000;
const MAX_DURATION_MS = 2 ** 32 - 1;

/** Remembers the latest calls, so that a result can say what it answers. */
export class Calls {
  readonly #recent = new Recent<{ name: string; subject: string }>(REMEMBERED_CALLS);

  remember(parts: readonly ReplyPart[]): void {
    for (const { part } of parts) {
      if (part?.$case !== 'toolCall') continue;
      const { id, name } = part.toolCall;
      this.#recent.set(idOf(id), { name: idOf(name), subject: callSubject(part.toolCall) });
    }
  }

  resultBody(callId: string, output: Output): EntryBody {
    const call = this.#recent.get(idOf(callId));
    const toolResult = {
      callId,
      toolName: output.toolName || (call?.name ?? 'unknown'),
      status: output.isError ? ToolStatus.ERROR : ToolStatus.OK,
      text: output.text,
      images: output.attachments,
      fullOutput: undefined,
      diff: output.diff ?? '',
      durationMs: Math.min(Math.round(output.durationMs ?? 0), MAX_DURATION_MS),
      subject: call?.subject ?? '',
    };
    return { kind: { $case: 'toolResult', toolResult } };
  }
}
