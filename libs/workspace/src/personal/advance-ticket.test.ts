import { randomUUID } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TICKET_START_MS } from '@coppice/bus';
import { findHome } from '@coppice/profile/home';
import {
  ApprovalMode,
  FileChange,
  PrepareCallsRequest,
  PrepareCallsResponse,
  RunCallRequest,
  RunCallResponse,
  ToolResult,
} from '@coppice/protocol';
import { createLogger } from '@coppice/runtime';
import { makeTempDir } from '@coppice/testing/servers';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { CallTable } from '../call-table';
import { WorkspaceHost } from '../host';
import { EditJournal } from './edit-journal';

const DAY_MS = 24 * 3_600_000;
const RUN = { sessionId: 'session', runId: 'run' };
const CHANGES = [FileChange.create({ path: 'notes' })];
const NEVER = new Promise(() => undefined);

const ticketAt = (offsetMs = 0) => `advance/${Date.now() + offsetMs}/${randomUUID()}`;
const skip = (ms) => vi.setSystemTime(Date.now() + ms);
const follow = (table, ticket, more = {}, signal = new AbortController().signal) =>
  table.follow(RunCallRequest.create({ ticket, ...more }), signal);
const fateOn = async (table, ticket, more) => (await follow(table, ticket, more)).end?.$case;

afterEach(() => vi.useRealTimers());

/** A machine whose journal is a day old, and an edit that counts its writes. `at` can hold it at a point. */
function machine(at = {}) {
  const folder = join(makeTempDir(), 'edits');
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'] });
  const journal = new EditJournal(folder);
  skip(DAY_MS);
  const made = { folder, journal, writes: 0, startHost: () => new CallTable(false, new EditJournal(folder)) };
  async function edit(io) {
    await at.start?.();
    await io.recordChanges(CHANGES);
    await at.recorded?.();
    made.writes++;
    await at.written?.();
    return ToolResult.create({ text: 'Edited' });
  }
  made.edit = { run: RUN, isRecorded: true, start: (io) => edit(io).catch(() => ToolResult.create()) };
  return made;
}

describe('a host that is lost', () => {
  test.each([
    ['start', 'notStarted', 0],
    ['recorded', 'unknown', 0],
    ['written', 'unknown', 1],
  ])(
    'at the point "%s" leaves the fate %s, and its edit is never made again',
    async (point, fate, writes) => {
      let arrive;
      const reached = new Promise((resolve) => (arrive = resolve));
      const laptop = machine({ [point]: () => (arrive(), NEVER) });
      const [lost, ticket] = [laptop.startHost(), ticketAt()];
      lost.addInAdvance(ticket, laptop.edit);
      void follow(lost, ticket);
      await reached;

      skip(TICKET_START_MS);
      const next = laptop.startHost();
      expect(await fateOn(next, ticket)).toBe(fate);
      next.addInAdvance(ticket, laptop.edit);
      expect([await fateOn(next, ticket), laptop.writes]).toEqual([fate, writes]);
      expect((await laptop.journal.read(ticket)).changes).toEqual(fate === 'unknown' ? CHANGES : []);
    },
  );

  test.each([
    ['its home is gone', ({ folder }) => rmSync(folder, { recursive: true })],
    ['it was away for so long that the journal has forgotten', () => skip(31 * DAY_MS)],
  ])('leaves an unknown fate if %s', async (_, lose) => {
    const laptop = machine();
    const ticket = ticketAt();
    skip(TICKET_START_MS);
    lose(laptop);
    expect(await fateOn(laptop.startHost(), ticket)).toBe('unknown');
  });

  test('and only slept writes nothing after its edit was given up', async () => {
    const laptop = machine({
      async start() {
        skip(TICKET_START_MS);
        expect(await fateOn(laptop.startHost(), ticket)).toBe('notStarted');
      },
    });
    const [slept, ticket] = [laptop.startHost(), ticketAt()];
    slept.addInAdvance(ticket, laptop.edit);
    expect([(await follow(slept, ticket)).plannedChanges, laptop.writes]).toEqual([CHANGES, 0]);
  });

  test("may still write while its ticket's time lasts, so each question about it waits", async () => {
    const laptop = machine();
    const [next, ticket] = [laptop.startHost(), ticketAt()];
    for (let asked = 0; asked < 2; asked++)
      await expect(follow(next, ticket, {}, AbortSignal.abort())).rejects.toThrow('aborted');
  });
});

describe('a runner or a link that is lost', () => {
  test('after the request finds the result, and a repeat after the release starts nothing', async () => {
    const laptop = machine();
    const [host, ticket] = [laptop.startHost(), ticketAt()];
    for (let asked = 0; asked < 2; asked++) {
      expect(host.addInAdvance(ticket, laptop.edit)).toBe(true);
      expect((await follow(host, ticket)).end.result.text).toBe('Edited');
    }
    host.release(ticket);
    await vi.waitFor(() => expect(laptop.journal.has(ticket)).toBe(false), 60_000);
    expect([host.addInAdvance(ticket, laptop.edit), laptop.writes]).toEqual([false, 1]);
  });

  test.each([
    ['right', 0],
    ['an hour ahead', 3_600_000],
  ])("before the request can't deliver it later, if the runner's clock is %s", async (_, aheadMs) => {
    const laptop = machine();
    const [host, ticket] = [laptop.startHost(), ticketAt(aheadMs)];
    await follow(host, ticket, {}, AbortSignal.abort()).catch(() => undefined);
    vi.advanceTimersByTime(aheadMs);
    expect(host.addInAdvance(ticket, laptop.edit)).toBe(false);
  });
});

test.each([
  ['comes late', -TICKET_START_MS, () => undefined],
  ['is from a clock that is ahead', 60_000, () => undefined],
  ["can't be journalled", 0, (folder) => (rmSync(folder, { recursive: true }), writeFileSync(folder, ''))],
])('an edit that %s writes only once the store has its changes', async (_, offsetMs, harm) => {
  const laptop = machine();
  const [host, ticket] = [laptop.startHost(), ticketAt(offsetMs)];
  harm(laptop.folder);
  host.addInAdvance(ticket, laptop.edit);
  expect([(await follow(host, ticket)).plannedChanges, laptop.writes]).toEqual([CHANGES, 0]);
  expect([await fateOn(host, ticket, { changesRecorded: true }), laptop.writes]).toEqual(['result', 1]);
});

describe('a host starts with an advance ticket', () => {
  const EDIT = { path: 'notes', oldText: 'one', newText: 'one two' };

  test.each([
    ['an edit that is allowed', {}, 'result', 'one two'],
    ['no edit that has to ask', { approvalMode: ApprovalMode.ASK }, 'notStarted', 'one'],
    ['no edit that a rule denies', { deny: [{ rule: { toolName: 'edit' } }] }, 'notStarted', 'one'],
    ['no edit in a looser mode than it allows', { approvalMode: ApprovalMode.AUTO }, 'notStarted', 'one'],
    ['no edit for someone else', { person: 'colleague' }, 'notStarted', 'one'],
    ['no command', { name: 'bash', args: { command: 'cat notes' } }, 'notStarted', 'one'],
  ])('%s', async (_, { person = 'owner', name = 'edit', args = EDIT, ...scope }, fate, content) => {
    const [userDir, cwd] = [makeTempDir(), makeTempDir()];
    writeFileSync(join(cwd, 'notes'), 'one');
    const env = { PATH: process.env.PATH, HOME: userDir };
    const home = findHome(env);
    const owner = {
      ...{ hostName: 'laptop', person: 'owner', home },
      readPolicy: async () => ({ folders: [cwd], people: [], approval: ApprovalMode.ASK_COMMAND }),
      environmentOf: async () => ({ env, isPlain: false }),
    };
    vi.useFakeTimers({ toFake: ['Date'] });
    const host = new WorkspaceHost({ env, isOnlyInstance: false, owner, log: createLogger('host') });
    onTestFinished(() => host.abandon());
    skip(DAY_MS);
    async function send(method, Request, Response, request) {
      const content = Request.encode(Request.create(request)).finish();
      const frame = { exchangeId: randomUUID(), method, people: [person] };
      let step = { $case: 'request', request: { index: 0, isLast: true, content } };
      for (; ; step = { $case: 'wantedResponsePiece', wantedResponsePiece: 0 }) {
        const { outcome } = await host.answer({ ...frame, step });
        if (outcome) return outcome.problem ?? Response.decode(outcome.response.content);
      }
    }

    const ticket = ticketAt();
    await send('prepareCalls', PrepareCallsRequest, PrepareCallsResponse, {
      project: { cwd, sessionId: RUN.sessionId },
      run: RUN,
      approvalMode: ApprovalMode.ASK_COMMAND,
      calls: [{ id: 'call', name, arguments: JSON.stringify(args) }],
      advanceTicket: ticket,
      ...scope,
    });
    if (fate === 'notStarted') skip(TICKET_START_MS);
    const { end } = await send('runCall', RunCallRequest, RunCallResponse, { ticket });
    expect([end.$case, readFileSync(join(cwd, 'notes'), 'utf8')]).toEqual([fate, content]);
  });
});
