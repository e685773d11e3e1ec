import assert from 'node:assert/strict';
import { createHash, randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { GatewayLink } from '@coppice/client';
import type { GatewayMode } from '@coppice/profile/gateway-record';
import {
  type BlobRef,
  DEFAULT_PROFILE,
  type EntryBody,
  required,
  type ToolResult,
  type ToolStatus,
} from '@coppice/protocol';
import type { CliResult, Cluster, FakeModel } from '@coppice/testing';
import { Peaks } from './peaks';

export const MB = 2 ** 20;
/** What takes longer has hung. */
const COMMAND_TIMEOUT_MS = 600_000;
const PROCESSES: Readonly<Record<GatewayMode, readonly string[]>> = {
  embedded: ['gateway'],
  stack: ['gateway', 'session-store', 'turn-runner', 'workspace-host', 'compactor'],
};

export type Check = (trial: Trial) => Promise<void>;
export type Kind = NonNullable<EntryBody['kind']>;

/** A running product, and the steps that the checks share. Each step throws if it finds a fault. */
export class Trial {
  readonly link: GatewayLink;
  readonly profile: string = DEFAULT_PROFILE;
  readonly peaks = new Peaks();
  slowestRefusalMs = 0;
  #expectedPids: number[];

  constructor(
    readonly cluster: Cluster,
    readonly model: FakeModel,
  ) {
    this.link = new GatewayLink(cluster.endpoint);
    this.#expectedPids = this.#pids();
  }

  assertNoRestart(): void {
    assert.deepEqual(this.#pids(), this.#expectedPids, 'A service was started again.');
  }

  sampleServices(): void {
    for (const name of PROCESSES[this.cluster.mode]) this.peaks.sample(name, this.cluster.pids(name)[0]);
  }

  /** Stops the product for `change`, which can then age or enlarge what it has stored. */
  async whileStopped(change: () => Promise<void> | void): Promise<void> {
    this.assertNoRestart();
    this.sampleServices();
    await this.cluster.terminate(this.cluster.mode === 'stack' ? 'supervisor' : 'gateway');
    await change();
    await this.cluster.start();
    this.#expectedPids = this.#pids();
  }

  /** These settings take the place of any earlier ones. */
  configure(settings: object): void {
    this.cluster.writeConfig({ ...this.model.config, approval: 'auto', ...settings });
  }

  newDirectory(): string {
    return mkdtempSync(join(this.cluster.workDir, 'project-'));
  }

  async save(name: string, content: string | Buffer | Iterable<string>): Promise<string> {
    const path = join(this.cluster.workDir, name);
    await writeFile(path, content);
    return path;
  }

  async succeeds(args: readonly string[], stdin?: string): Promise<Record<string, unknown>> {
    const { exitCode, stderr, json } = await this.run([...args, '--json'], stdin).then(withoutJsonIfFailed);
    assert.equal(exitCode, 0, `coppice ${args.join(' ')} ended with ${exitCode}: ${stderr.slice(0, 1000)}`);
    return json;
  }

  /** The refusal names the limit, and no session is added or changed. */
  async isRefused(limit: string, args: readonly string[], stdin?: string): Promise<void> {
    const before = await this.#sessionCursors();
    const startMs = performance.now();
    const { exitCode, stderr } = await this.run(args, stdin);
    this.slowestRefusalMs = Math.max(this.slowestRefusalMs, performance.now() - startMs);
    assert.ok(exitCode === 1 || exitCode === 2, `A refusal ended with ${exitCode}: ${stderr.slice(0, 1000)}`);
    assert.ok(stderr.includes(limit), `The refusal doesn't name ${limit}: ${stderr.slice(0, 1000)}`);
    assert.deepEqual(await this.#sessionCursors(), before);
  }

  /** Returns the session's id. */
  async chat(args: readonly string[], stdin?: string): Promise<string> {
    return String((await this.succeeds(['chat', ...args], stdin))['sessionId']);
  }

  /** Has the model make one call, in a session of its own. */
  async resultOf(
    name: string,
    args: Record<string, unknown>,
    flags: readonly string[] = [],
  ): Promise<ToolResult> {
    this.model.callTools([{ name, arguments: args }]);
    const thread = await this.thread(await this.chat([...flags, 'Go']));
    return required(
      thread.findLast((kind) => kind.$case === 'toolResult'),
      'the result',
    ).toolResult;
  }

  /** Returns the session's id. */
  async imports(path: string, profile = 'default'): Promise<string> {
    const { sessions } = await this.succeeds(['session', 'import', path, '--profile', profile]);
    const [imported] = sessions as { sessionId: string; warnings: unknown[] }[];
    assert.deepEqual(imported?.warnings, []);
    return imported.sessionId;
  }

  /** It is shown, continued and exported, and the export is imported again with no loss of an entry. */
  async goesOn(sessionId: string): Promise<void> {
    await this.chat(['--session', sessionId, 'Go on']);
    const { counts } = await this.succeeds(['session', 'show', sessionId]);
    const out = join(this.cluster.workDir, 'export');
    await this.succeeds(['session', 'export', sessionId, '--format', 'html', '--out', `${out}.html`]);
    await this.succeeds(['session', 'export', sessionId, '--format', 'jsonl', '--out', `${out}.jsonl`]);
    const profile = `copy-${randomUUID().slice(0, 8)}`;
    this.cluster.writeConfig(this.model.config, profile);
    const copyId = await this.imports(`${out}.jsonl`, profile);
    const { session } = await this.link.client.sessions.getSession({ sessionId: copyId });
    assert.equal(session?.counts?.entries, (counts as { entries: number }).entries);
    for (const extension of ['html', 'jsonl']) rmSync(`${out}.${extension}`);
  }

  /** The bodies of the session's thread, oldest first. */
  async thread(sessionId: string): Promise<Kind[]> {
    const kinds: Kind[] = [];
    let entryId = 0;
    do {
      const page = await this.link.client.tree.readThread({ sessionId, entryId, limit: 1000 });
      kinds.unshift(...page.entries.flatMap(({ body }) => body?.kind ?? []));
      entryId = page.earlierId;
    } while (entryId > 0);
    return kinds;
  }

  async readBlobs(sessionId: string, blobs: readonly (BlobRef | undefined)[]): Promise<Buffer> {
    const chunks: Uint8Array[] = [];
    for (const blob of blobs) {
      const request = { sessionId, sha256: required(blob, 'the blob').sha256 };
      for await (const { chunk } of this.link.client.blobs.getBlob(request)) chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }

  /** Runs the command, and records its peak. */
  async run(args: readonly string[], stdin = '', cwd = this.cluster.workDir): Promise<CliResult> {
    const { process: command, result } = this.cluster.spawnCli(args, { stdin, cwd });
    const timer = setTimeout(() => command.kill('SIGKILL'), COMMAND_TIMEOUT_MS);
    return this.peaks.during('client', command.pid, result).finally(() => clearTimeout(timer));
  }

  #pids(): number[] {
    return PROCESSES[this.cluster.mode].flatMap((name) => this.cluster.pids(name));
  }

  async #sessionCursors(): Promise<string[]> {
    const { sessions } = await this.link.client.sessions.listSessions({ profile: 'default', limit: 1000 });
    return sessions.map(({ id, cursor }) => `${id} ${cursor}`);
  }
}

function withoutJsonIfFailed(result: CliResult): CliResult {
  return result.exitCode === 0 ? result : { ...result, json: {} };
}

export function assertEnded({ status, text }: ToolResult, expected: ToolStatus, pattern: RegExp): void {
  assert.equal(status, expected, `The call has the status ${status}: ${text.slice(0, 300)}`);
  assert.match(text, pattern);
}

/** By hash, so that a failure doesn't print megabytes. */
export function assertSame(actual: string | Buffer, expected: string | Buffer): void {
  const hashOf = (content: string | Buffer): string => createHash('sha256').update(content).digest('hex');
  assert.equal(
    hashOf(actual),
    hashOf(expected),
    `What was stored has ${actual.length} of ${expected.length}.`,
  );
}

/** Exactly that many bytes of UTF-8: the unit, repeated, and then dots. */
export function filled(unit: string, sizeBytes: number): string {
  const unitBytes = Buffer.byteLength(unit);
  return unit.repeat(Math.floor(sizeBytes / unitBytes)) + '.'.repeat(sizeBytes % unitBytes);
}

/** One character past Latin-1 makes V8 hold the whole text at two bytes a character. */
export const PROSE = 'The build *failed* at `step 7` — see the log, and try again. ';
