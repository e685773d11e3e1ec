import { setTimeout as sleep } from 'node:timers/promises';
import type { FakeMessage, FakeToolCall, Responder } from '@coppice/testing';
import type { Dice } from './dice';

export const EFFECTS_FILE = 'effects.log';

export const inputIdOf = (number: number): string => `input-${number}`;
const INPUT_ID = /input-\d+/g;

/** A reply names the input or the call that it follows, so that one stored anywhere else can be found. */
export const replyTo = (id: string): string => `After ${id}.`;

/** A model that takes its time, and mostly answers with commands that leave their id in a file. */
export function busyModel(dice: Dice): Responder {
  let calls = 0;
  const newCall = (): FakeToolCall => {
    const id = `call-${++calls}`;
    const command = `echo ${id} >> ${EFFECTS_FILE}; sleep 0.${dice.between(0, 6)}`;
    return { id, name: 'bash', arguments: { command } };
  };
  return async ({ messages }) => {
    await sleep(dice.between(200, 2000));
    const toolCalls = Array.from({ length: dice.pick([0, 0, 1, 1, 1, 2]) }, newCall);
    return { text: replyTo(messages.flatMap(idsIn).at(-1) ?? 'nothing'), toolCalls };
  };
}

function idsIn({ role, text, callId }: FakeMessage): string[] {
  if (callId) return [callId];
  return role === 'user' ? (text.match(INPUT_ID) ?? []) : [];
}
