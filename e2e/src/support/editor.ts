import { EventEmitter, once } from 'node:events';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import type { Cluster, RunningCli } from '@coppice/testing';

export interface PermissionRequest extends acp.RequestPermissionRequest {
  /** Aborted if the agent takes the request back. */
  readonly withdrawn: AbortSignal;
  /** With no option, as when the turn is cancelled. */
  choose(optionId?: string): void;
}

/** The editor's side of one `coppice acp`. */
export class Editor {
  readonly agent: acp.ClientContext;
  readonly #command: RunningCli;
  readonly #notifications: acp.SessionNotification[] = [];
  readonly #requests: PermissionRequest[] = [];
  readonly #changes = new EventEmitter();

  constructor(cluster: Cluster) {
    this.#command = cluster.spawnCli(['acp']);
    const { stdin, stdout } = this.#command.process;
    const bytes = stdout.map((text: string) => Buffer.from(text));
    const { session } = acp.methods.client;
    this.agent = acp
      .client()
      .onNotification(session.update, ({ params }) => this.#take(this.#notifications, params))
      .onRequest(
        session.requestPermission,
        ({ params, signal }) =>
          new Promise<acp.RequestPermissionResponse>((resolve) => {
            const choose = (optionId?: string): void =>
              resolve({ outcome: optionId ? { outcome: 'selected', optionId } : { outcome: 'cancelled' } });
            this.#take(this.#requests, { ...params, withdrawn: signal, choose });
          }),
      )
      .connect(
        acp.ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(bytes) as ReadableStream<Uint8Array>),
      ).agent;
  }

  async prompt(sessionId: string, prompt: string | acp.ContentBlock[]): Promise<acp.StopReason> {
    const blocks = typeof prompt === 'string' ? [{ type: 'text' as const, text: prompt }] : prompt;
    return (await this.agent.request(acp.methods.agent.session.prompt, { sessionId, prompt: blocks }))
      .stopReason;
  }

  updates(sessionId: string): acp.SessionUpdate[] {
    return this.#notifications.filter((sent) => sent.sessionId === sessionId).map(({ update }) => update);
  }

  /** What the editor would show: a line for each message, and one for each call as it now stands. */
  thread(sessionId: string): string[] {
    const rows: { key: string; text: string; status?: string | null }[] = [];
    for (const update of this.updates(sessionId)) {
      if (update.sessionUpdate === 'tool_call') {
        rows.push({ key: update.toolCallId, text: update.title, status: update.status });
      } else if (update.sessionUpdate === 'tool_call_update') {
        const row = rows.findLast(({ key }) => key === update.toolCallId);
        if (!row) throw new Error(`Call ${update.toolCallId} was never announced`);
        row.status = update.status ?? row.status;
      } else if (/^(user|agent)_\w+_chunk$/.test(update.sessionUpdate)) {
        const key = update.sessionUpdate.replace(/_message_chunk|agent_(?=thought)|_chunk/g, '');
        const { text } = (update as acp.ContentChunk).content as acp.TextContent;
        const last = rows.at(-1);
        if (last?.key === key) last.text += text;
        else rows.push({ key, text });
      }
    }
    return rows.map(({ key, text, status }) => `${status ?? key}: ${text}`);
  }

  async until<Found>(find: () => Found | undefined | false): Promise<Found> {
    for (; ; await once(this.#changes, 'change')) {
      const found = find();
      if (found) return found;
    }
  }

  nextRequest(): Promise<PermissionRequest> {
    return this.until(() => this.#requests.shift());
  }

  async hangUp(): Promise<number | null> {
    this.#command.process.stdin.end();
    return (await this.#command.result).exitCode;
  }

  #take<Item>(list: Item[], item: Item): void {
    list.push(item);
    this.#changes.emit('change');
  }
}
