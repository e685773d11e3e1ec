import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { ApprovalMode, Entry, type ToolResult } from '@coppice/protocol';
import { seenFiles } from '@coppice/thread';
import { Toolbox } from './toolbox';
import type { CallIo, CallScope, PreparedCall } from './toolbox-contract';

const unavailable = (): Promise<never> => Promise.reject(new Error('No MCP server is configured.'));

/** A toolbox with a directory to work in. Its parent is the home, and stands for everything outside. */
export class Workspace {
  readonly home: string = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-tools-')));
  readonly cwd: string = join(this.home, 'project');
  readonly toolbox = new Toolbox({ PATH: process.env.PATH, HOME: this.home });
  readonly blobs = new Map<string, Buffer>();
  /** Each call is a reply of its own, followed by its result. */
  readonly context: Entry[] = [];
  scope: CallScope = {
    sessionId: 'session',
    runId: 'run',
    cwd: this.cwd,
    env: { PATH: process.env.PATH, HOME: this.home },
    secrets: [],
    tools: undefined,
    policy: { mode: ApprovalMode.AUTO, allow: [], deny: [] },
    sandboxWritable: [],
    ownPaths: [join(this.home, '.coppice')],
    seenFiles: [],
    mcp: { tools: [], launchOf: unavailable },
  };

  constructor() {
    mkdirSync(this.cwd);
  }

  put(files: Record<string, string | Buffer>): void {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(this.path(name)), { recursive: true });
      writeFileSync(this.path(name), content);
    }
  }

  path(name: string): string {
    return join(this.cwd, name);
  }

  text(name: string): string {
    return readFileSync(this.path(name), 'utf8');
  }

  prepare(name: string, args: object | string): Promise<PreparedCall> {
    const json = typeof args === 'string' ? args : JSON.stringify(args);
    this.context.push(Entry.create({ body: { kind: { $case: 'assistantMessage', assistantMessage: {} } } }));
    return this.toolbox.prepare(
      { id: 'call', name, arguments: json },
      { ...this.scope, seenFiles: seenFiles(this.context) },
    );
  }

  async call(name: string, args: object | string, io: Partial<CallIo> = {}): Promise<ToolResult> {
    return this.run(await this.prepare(name, args), io);
  }

  async run(prepared: PreparedCall, io: Partial<CallIo> = {}): Promise<ToolResult> {
    if (prepared.kind === 'refused') return prepared.result;
    if (prepared.kind !== 'runnable' || !prepared.run) throw new Error(`A ${prepared.kind} has no result`);
    const { blobs } = this;
    const toolResult = await prepared.run({
      signal: new AbortController().signal,
      onOutput: () => undefined,
      ask: (request) => Promise.reject(new Error(`Nobody answers: ${request.reason}`)),
      async saveBlob(chunks) {
        const pieces: Uint8Array[] = [];
        for await (const chunk of chunks) pieces.push(chunk);
        const bytes = Buffer.concat(pieces);
        const sha256 = createHash('sha256').update(bytes).digest('hex');
        blobs.set(sha256, bytes);
        return { sha256, sizeBytes: bytes.length };
      },
      recordChanges: async () => undefined,
      inputBlob: blobs.get(prepared.inputBlob ?? ''),
      ...io,
    });
    this.context.push(Entry.create({ body: { kind: { $case: 'toolResult', toolResult } } }));
    return toolResult;
  }

  async remove(): Promise<void> {
    await this.toolbox.close();
    rmSync(this.home, { recursive: true, force: true });
  }
}
