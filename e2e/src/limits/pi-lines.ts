import { randomUUID } from 'node:crypto';

export function headerLine(cwd: string): string {
  return `${JSON.stringify({ type: 'session', version: 3, id: randomUUID(), cwd })}\n`;
}

/** It follows the line before it. */
export function messageLine(message: object): string {
  return `${JSON.stringify({ type: 'message', id: randomUUID(), message })}\n`;
}

export function callLine(id: string, input: unknown = { command: 'make' }): string {
  return messageLine({
    role: 'assistant',
    content: [{ type: 'toolCall', id, name: 'bash', arguments: input }],
  });
}

export function resultLine(toolCallId: string, content: string): string {
  return messageLine({ role: 'toolResult', toolCallId, content });
}
