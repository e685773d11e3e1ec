import { type GatewayLink, pages } from '@coppice/client';
import type { ReadTreeResponse, TreeFilter } from '@coppice/protocol';
import { layOutTree, type TreeRow } from '@coppice/thread';
import type { Listed } from '../picker/listing';

const FIRST_PAGE_NODES = 200;
const PAGE_NODES = 1000;

/** The tree from its newest entry back, with the filter that the gateway applied. */
export async function* readTreeRows(
  link: GatewayLink,
  wanted: { sessionId: string; filter: TreeFilter; text: string },
  signal: AbortSignal,
): AsyncGenerator<Listed<TreeRow> & { readonly filter: TreeFilter }> {
  const read: ReadTreeResponse[] = [];
  let items: TreeRow[] = [];
  for await (const page of pages(link, ({ tree }, cursor) =>
    tree.readTree(
      { ...wanted, cursor, newestFirst: true, limit: cursor ? PAGE_NODES : FIRST_PAGE_NODES },
      { signal },
    ),
  )) {
    read.push(page);
    if (page.nodes.length > 0 || page.nextCursor === '') items = layOutTree(read);
    yield { items, hasMore: page.nextCursor !== '', filter: page.filter };
  }
}
