import type { RequestFrame, Session } from '@coppice/protocol';
import type { Runner } from '../runner';
import { allowedTools } from './allowed-tools';
import { standingOrders } from './standing-orders';

/** For a prediction that is sent as a fork of the session, and so must begin as the session's own requests do. */
export async function requestFrameOf({ toolbox, store }: Runner, session: Session): Promise<RequestFrame> {
  // A session that is still to be made has no id.
  const stored = session.id ? await store.readInstructions({ sessionId: session.id }) : undefined;
  const mcpTools = stored?.equipment?.mcpTools ?? [];
  const tools = toolbox.definitions(allowedTools(toolbox, session, mcpTools), mcpTools);
  return {
    standingOrders: standingOrders(session),
    tools: tools.map((tool) => ({ ...tool, parameters: JSON.stringify(tool.parameters) })),
  };
}
