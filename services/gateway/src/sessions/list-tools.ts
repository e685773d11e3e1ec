import { requestFrame } from '@coppice/bus';
import {
  CoppiceError,
  type ListToolsRequest,
  type ListToolsResponse,
  type OfferedTool,
  ProblemCode,
  Selection,
  Session,
  type ToolSet,
} from '@coppice/protocol';
import { oneLine } from '@coppice/thread';
import { permittedProfile } from '../auth/authorize';
import type { Call } from '../gateway';
import { checkTools } from './prepare';
import { readSession } from './read-session';

const FRAME_TIMEOUT_MS = 10_000;
const SUMMARY_CHARACTERS = 200;

export async function listTools(call: Call, request: ListToolsRequest): Promise<ListToolsResponse> {
  const session = await (request.sessionId
    ? readSession(call, request.sessionId)
    : sessionToCome(call, request));
  const choice = session.selection?.tools;
  const all = await offeredWith(call, session, undefined);
  const chosen = new Set((choice ? await offeredWith(call, session, choice) : all).map(({ name }) => name));
  return {
    tools: all.map(({ name, description }) => ({
      name,
      summary: oneLine(description.trim().split(/(?<=\.)\s|\n/, 1)[0] ?? '', SUMMARY_CHARACTERS),
      chosen: chosen.has(name),
    })),
  };
}

async function sessionToCome(call: Call, { profile: named, tools }: ListToolsRequest): Promise<Session> {
  const profile = permittedProfile(call.caller, named);
  if (tools) await checkTools(call, profile, tools);
  return Session.create({ profile, selection: { tools } });
}

/** Only a runner knows the tools, and which of them a name such as `mcp__SERVER` stands for. */
async function offeredWith(call: Call, session: Session, tools: ToolSet | undefined): Promise<OfferedTool[]> {
  const query = { session: { ...session, selection: Selection.create({ tools }) } };
  const frame = await call.bus.ask(requestFrame, query, FRAME_TIMEOUT_MS);
  if (frame) return frame.tools;
  throw new CoppiceError(ProblemCode.UNAVAILABLE, 'No turn-runner answered, and only they know the tools.');
}
