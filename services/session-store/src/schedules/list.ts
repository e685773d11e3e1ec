import type { ListSchedulesRequest, ListSchedulesResponse } from '@coppice/protocol';
import { decodeCursor, encodeCursor } from '../paging';
import type { Store } from '../store';
import { schedulesFrom } from './rows';

const CURSOR_SHAPE = /^[\w-]{1,64}$/;
/** With the longest prompts, a page stays under 16 MB. */
const MAX_PAGE = 200;

export async function listSchedules(
  { sql }: Pick<Store, 'sql'>,
  request: ListSchedulesRequest,
): Promise<ListSchedulesResponse> {
  const limit = Math.min(request.limit || MAX_PAGE, MAX_PAGE);
  const [after = ''] = request.cursor ? decodeCursor(request.cursor, CURSOR_SHAPE) : [];
  const found = await schedulesFrom(
    sql`select * from schedules where profile = ${request.profile} and name > ${after} order by name limit ${limit + 1}`,
  );
  const last = found.length > limit ? found[limit - 1] : undefined;
  return { schedules: found.slice(0, limit), nextCursor: last ? encodeCursor(last.name) : '' };
}
