import { join } from 'node:path';
import { hasProblem, ProblemCode } from '@coppice/protocol';
import { parseBoundedJson } from '@coppice/thread';
import { agentFolderOf } from '../agent-folder';
import { readLines } from '../lines';
import { fieldsOf, textOf } from '../shape';

/** The thread's latest name in Codex's index; empty where there is none to be read. */
export async function indexedThreadName(path: string, threadId: string): Promise<string> {
  const folder = agentFolderOf(path);
  let name = '';
  if (!folder) return name;
  try {
    for await (const { bytes } of readLines(join(folder, 'session_index.jsonl'))) {
      const { id, thread_name } = fieldsOf(
        bytes.includes(threadId) && parseBoundedJson(bytes.toString().trim()),
      );
      if (id === threadId) name = textOf(thread_name);
    }
  } catch (error) {
    if (!hasProblem(error, ProblemCode.NOT_FOUND, ProblemCode.INVALID_ARGUMENT)) throw error;
  }
  return name;
}
