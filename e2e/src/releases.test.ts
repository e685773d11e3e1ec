import { randomUUID } from 'node:crypto';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect, GatewayLink, readStatus, statusOfRun, waitForOutcome } from '@coppice/client';
import { ApprovalScope, Outcome, ProblemCode, Session } from '@coppice/protocol';
import { startCluster } from '@coppice/testing';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { COUNT_COMMAND, HELD_PROMPT, PLAN_VERSIONS, signedCall } from './releases/fill-home';
import { archivePath, claimFixtureDir, FIXTURE_PATHS, RELEASES, unpackFixture } from './releases/fixture';
import { DEFAULT_ANSWER, MockProviders } from './releases/mock-providers';
import { loadStackDatabase } from './releases/postgres-dump';
import { readHistory, readHome } from './releases/read-home';
import { eventually } from './support/eventually';
import { MODES } from './support/world';

const COMPLETED = { outcome: Outcome.COMPLETED, answer: DEFAULT_ANSWER };

/** What each protocol requires of the reasoning that led to a call, when the call's result is sent. */
const REASONING_CHECKS = {
  'anthropic/claude-sonnet-5-5': ({ messages }, { reasoning, signature }) => {
    const { content } = messages.findLast(({ role }) => role === 'assistant');
    expect(content).toMatchObject([
      { type: 'thinking', thinking: reasoning, signature },
      { type: 'tool_use' },
    ]);
  },
  'openai/gpt-6.1-sol': ({ input }, { signature }) => {
    const callIndex = input.findIndex(({ type }) => type === 'function_call');
    expect(input[callIndex - 1]).toMatchObject({ type: 'reasoning', encrypted_content: signature });
  },
  'google/gemini-3.8-flash': ({ contents }, { signature }) => {
    const { parts } = contents.findLast(({ role }) => role === 'model');
    expect(parts.find(({ functionCall }) => functionCall)).toMatchObject({ thoughtSignature: signature });
  },
  'local/deepseek-reasoner': ({ messages }, { reasoning }) => {
    expect(messages.find(({ tool_calls }) => tool_calls?.length)).toMatchObject({
      reasoning_content: reasoning,
    });
  },
};

const projectFile = (name) => readFileSync(join(FIXTURE_PATHS.project, name), 'utf8');

// The tests of a home run in order: the first reads it untouched, and the rest work in it.
describe.each(RELEASES.flatMap((release) => MODES.map((mode) => ({ ...release, mode }))))(
  'what release $version wrote, $mode',
  ({ mode, ...release }) => {
    const providers = new MockProviders();
    let freeFixtureDir, manifest, cluster, link, client;

    const stored = (title) => manifest.contents.sessions[title];
    const sessionOf = (title) => Session.fromJSON(stored(title).session);
    const finish = ({ run, session }) => waitForOutcome(link, statusOfRun(run, session));

    async function prompt(sessionId, text) {
      const message = { text, attachments: [] };
      const { status } = await client.inputs.submitInput({ sessionId, submissionId: randomUUID(), message });
      return waitForOutcome(link, status);
    }

    async function json(...args) {
      const result = await cluster.cli([...args, '--json']);
      expect(result).toMatchObject({ exitCode: 0 });
      return result.json;
    }

    beforeAll(async () => {
      freeFixtureDir = await claimFixtureDir();
      manifest = unpackFixture(archivePath(release, mode));
      await providers.start();
      cluster = await startCluster(mode, { start: false, template: false });
      cpSync(FIXTURE_PATHS.home, cluster.home, { recursive: true });
      const configPath = join(cluster.home, 'profiles/default/config.yml');
      writeFileSync(
        configPath,
        readFileSync(configPath, 'utf8').replaceAll(manifest.providersUrl, providers.url),
      );
      if (mode === 'stack') await loadStackDatabase(cluster.home, FIXTURE_PATHS.dump);
      await cluster.start();
      link = new GatewayLink(cluster.endpoint);
      client = link.client;
    });

    afterAll(async () => {
      link?.close();
      await Promise.all([cluster?.stop(), providers.stop()]);
      freeFixtureDir?.();
    });

    test('the home reads as it did in the release, and gc frees none of it', async () => {
      await client.admin.runGc({ apply: true });
      // A later release may add fields. Lists must match in length too.
      expect(await readHome(client, Object.keys(manifest.contents.searches))).toMatchObject(
        manifest.contents,
      );
    });

    test.each(Object.entries(REASONING_CHECKS))(
      'the call of %s is approved, and its reasoning goes back with the result',
      async (model, checkReasoning) => {
        const { id: sessionId, activeRun } = sessionOf(model);
        const answer = { kind: { $case: 'approve', approve: ApprovalScope.ONCE } };
        await client.runs.answerQuestion({ sessionId, questionId: activeRun.question.id, answer });
        const status = await readStatus(link, { sessionId, runId: activeRun.id });
        expect(await waitForOutcome(link, status)).toMatchObject(COMPLETED);
        expect(
          projectFile('approved.txt')
            .split('\n')
            .filter((line) => line === model),
        ).toHaveLength(1);
        checkReasoning(providers.requests.at(-1), signedCall(model));
      },
    );

    test('the held queue is released, with its attachment', async () => {
      const released = await client.runs.continueSession({ sessionId: sessionOf('Held queue').id });
      expect(await finish(released)).toMatchObject(COMPLETED);
      const sent = JSON.stringify(providers.requests.at(-1));
      expect(sent).toContain(HELD_PROMPT);
      expect(sent).toContain(projectFile('poles.txt').trim());
    });

    test('a compacted fork goes on from its summary', async () => {
      expect(await prompt(sessionOf('Fork of the tree').id, 'And alder?')).toMatchObject(COMPLETED);
      expect(JSON.stringify(providers.requests.at(-1))).toContain('willow came up');
    });

    test('a session goes on under its saved approval rule, and its rollout and the index follow', async () => {
      const { id: sessionId } = sessionOf('Woodland');
      providers.replies.push({ call: { name: 'bash', arguments: { command: COUNT_COMMAND } } });
      expect(await prompt(sessionId, 'Count the hornbeams')).toMatchObject(COMPLETED);
      expect(JSON.stringify(providers.requests.at(-1))).toContain('The hazel is planned.');

      const { rolloutPath } = await json('session', 'show', sessionId);
      const before = readFileSync(
        join(FIXTURE_PATHS.home, `profiles/default/sessions/${sessionId}.jsonl`),
        'utf8',
      );
      const rollout = readFileSync(rolloutPath, 'utf8');
      expect(rollout.slice(0, before.length)).toBe(before);
      expect(rollout).toContain('hornbeams');
      const hit = await eventually(
        async () => (await client.search.searchSessions({ query: 'hornbeams' })).hits[0],
      );
      expect(hit.session.id).toBe(sessionId);
    });

    test('a rewind puts back the earlier version of a file', async () => {
      const { id: entryId } = stored('Woodland').history.tree.find(
        ({ preview }) => preview === 'Start earlier',
      );
      expect(projectFile('plan.txt')).toBe(PLAN_VERSIONS[1]);
      await client.rewinds.rewind({ sessionId: sessionOf('Woodland').id, entryId, apply: true });
      expect(projectFile('plan.txt')).toBe(PLAN_VERSIONS[0]);
    });

    test('the token searches, and keeps its limits', async () => {
      const reader = connect({ ...cluster.endpoint, token: manifest.tokenSecret });
      const denied = { code: ProblemCode.FORBIDDEN };
      try {
        const { id: sessionId } = sessionOf('Woodland');
        const { hits } = await reader.search.searchSessions({ query: 'woodland' });
        expect(hits.map(({ session }) => session.id)).toEqual([sessionId]);
        await expect(reader.sessions.renameSession({ sessionId, title: 'Mine' })).rejects.toMatchObject(
          denied,
        );
        await expect(reader.sessions.listSessions({ profile: 'other' })).rejects.toMatchObject(denied);
      } finally {
        reader.close();
      }
    });

    test('the schedule makes up the tick that it missed', async () => {
      const firstTickAt = new Date(manifest.firstTickAt);
      const readSchedule = async () => (await client.schedules.listSchedules({})).schedules[0];
      // A clock that is behind the one that made the fixture has missed no tick.
      if (new Date() < firstTickAt) return expect((await readSchedule()).nextTickAt).toEqual(firstTickAt);

      const sessionId = await eventually(async () => (await readSchedule()).lastSessionId);
      const { entries } = await client.sessions.getContext({ sessionId });
      expect(entries.map(({ body }) => body.kind.userMessage?.text)).toContain('What is here?');
    });

    test('the export and the rollout are imported whole', async () => {
      const paths = [FIXTURE_PATHS.export, FIXTURE_PATHS.rollout];
      await client.profiles.createProfile({ name: 'imported' });
      const { sessions } = await json('session', 'import', ...paths, '--profile', 'imported');
      expect(sessions).toMatchObject([{ warningCount: 0 }, { warningCount: 0 }]);
      for (const { sessionId, title } of sessions) {
        const { entries, ...rest } = stored(title).history;
        // A run belongs to the session that had it.
        const withoutRuns = entries.map(({ runId, ...entry }) => entry);
        expect(await readHistory(client, sessionId)).toMatchObject({ ...rest, entries: withoutRuns });
      }
    });

    test('the backup is restored whole', async () => {
      const { sessions, files } = await json(
        'profile',
        'restore',
        FIXTURE_PATHS.backup,
        '--profile',
        'restored',
      );
      // The default profile has these ids, so each session gets a new one, also where an entry names it.
      const saved = JSON.parse(JSON.stringify(Object.values(manifest.contents.sessions)), (_, value) =>
        typeof value === 'string' && Object.hasOwn(sessions.newIds, value) ? sessions.newIds[value] : value,
      );
      expect(sessions).toMatchObject({ added: saved.length, schedules: ['survey'] });
      expect(files.added.toSorted()).toEqual(['approvals.yml', 'config.yml']);
      for (const { session, history, queue } of saved) {
        const sessionId = session.id;
        const { entries, blobs } = await readHistory(client, sessionId);
        // A restore ends a run that waits, with entries of its own.
        const kept = session.activeRun ? entries.slice(0, history.entries.length) : entries;
        expect({ entries: kept, blobs }).toMatchObject({ entries: history.entries, blobs: history.blobs });
        const { inputs } = await client.inputs.listQueue({ sessionId });
        expect(inputs.map(({ message }) => message)).toMatchObject(
          (queue.inputs ?? []).map(({ message }) => message),
        );
      }
    });
  },
);
