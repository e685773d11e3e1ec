import { isDeepStrictEqual } from 'node:util';
import { type McpServer, McpServers, type SetMcpServersRequest } from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import type { Sql } from '../database/sql';
import type { Store } from '../store';

export function setMcpServers(store: Store, { sessionId, servers }: SetMcpServersRequest): Promise<void> {
  const record = McpServers.encode({ servers }).finish();
  return changeSession(store, sessionId, async (change) => {
    // An editor sends its servers each time it opens a session, which mustn't cost the prompt cache.
    const before = await readMcpServers(store.sql, sessionId);
    if (isDeepStrictEqual(before, McpServers.decode(record).servers)) return;
    change.stored.instructionsOutdated = true;
    change.write(store.sql`
      insert into session_mcp_servers (session_id, record) values (${sessionId}, ${record})
      on conflict (session_id) do update set record = excluded.record`);
  });
}

export async function readMcpServers(sql: Sql, sessionId: string): Promise<McpServer[]> {
  const [row] = await sql<
    { record: Buffer }[]
  >`select record from session_mcp_servers where session_id = ${sessionId}`;
  return row ? McpServers.decode(row.record).servers : [];
}
