import type { RequestFrame, Session } from '@coppice/protocol';
import type { Toolbox } from '@coppice/tools';
import { allowedTools } from './allowed-tools';
import { standingOrders } from './standing-orders';

/** For a prediction that is sent as a fork of the session, and so must begin as the session's own requests do. */
export function requestFrameOf(toolbox: Toolbox, session: Session): RequestFrame {
  const tools = toolbox.definitions(allowedTools(toolbox, session));
  return {
    standingOrders: standingOrders(session),
    tools: tools.map((tool) => ({ ...tool, parameters: JSON.stringify(tool.parameters) })),
  };
}
