import {
  type ChangedTurn,
  CoppiceError,
  ProblemCode,
  type FileDiff,
  type GetChangesRequest,
  type GetChangesResponse,
} from '@coppice/protocol';
import type { Link } from './link';
import { PagedList } from './paging';

/** What a session has done to files. */
export class SessionChanges {
  readonly #link: Link;
  readonly #sessionId: string;

  constructor(link: Link, sessionId: string) {
    this.#link = link;
    this.#sessionId = sessionId;
  }

  /** Of the whole session, or of the turn that has an entry. */
  files(
    query: Partial<Pick<GetChangesRequest, 'turnEntryId' | 'stat' | 'paths'>> = {},
  ): PagedList<GetChangesResponse, FileDiff> {
    const request = { ...query, sessionId: this.#sessionId };
    return new PagedList(
      this.#link,
      ({ changes }, page, options) => changes.getChanges({ ...request, ...page }, options),
      (page) => page.files,
    );
  }

  /** Those that changed files, the newest first. */
  async turns(signal?: AbortSignal): Promise<ChangedTurn[]> {
    const request = { sessionId: this.#sessionId };
    return (await this.#link.call(({ changes }) => changes.listChangedTurns(request, { signal }), signal))
      .turns;
  }

  /** The entry of the latest turn that changed files. It throws if there is none. */
  async lastTurn(signal?: AbortSignal): Promise<number> {
    const [last] = await this.turns(signal);
    if (!last) throw new CoppiceError(ProblemCode.NOT_FOUND, 'No turn has changed a file.');
    return last.entryId;
  }
}
