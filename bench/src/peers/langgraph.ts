import type { EventEmitter } from 'node:events';
import { rm } from 'node:fs/promises';
import { required } from '@coppice/protocol';
import { startPostgres } from '@coppice/servers';
import { type FakeModel, makeTempDir } from '@coppice/testing';
import postgres from 'postgres';
import { importPeers } from './install';

interface State {
  readonly messages: unknown[];
}

interface Chunk {
  concat(next: Chunk): Chunk;
}

interface ChatModel {
  stream(messages: unknown[]): Promise<AsyncIterable<Chunk>>;
}

interface Graph {
  addNode(name: string, step: (state: State) => Promise<State>): Graph;
  addEdge(from: string, to: string): Graph;
  compile(options: object): { invoke(input: State, config: object): Promise<State> };
}

interface Checkpointer {
  readonly pool: EventEmitter;
  setup(): Promise<void>;
  end(): Promise<void>;
}

interface Library {
  readonly START: string;
  readonly MessagesValue: object;
  readonly MessagesDeltaValue: object;
  readonly StateSchema: new (fields: object) => object;
  readonly StateGraph: new (schema: object) => Graph;
  readonly ChatOpenAI: new (options: object) => ChatModel;
  readonly PostgresSaver: { fromConnString(url: string): Checkpointer };
}

/** Its usual channel stores all messages at each step. The delta channel, which is experimental, stores the new ones. */
export type MessageChannel = 'usual' | 'delta';

export interface LangGraph {
  readonly postgresPid: number;
  takeTurn(threadId: string, text: string): Promise<void>;
  databaseBytes(): Promise<number>;
}

/** A graph of one model call, in this process, checkpointed to a Postgres of its own that is set up as the stack's. */
export async function withLangGraph<Result>(
  { baseUrl }: Pick<FakeModel, 'baseUrl'>,
  channel: MessageChannel,
  work: (peer: LangGraph) => Promise<Result>,
): Promise<Result> {
  const library = await importPeers<Library>('langgraph', [
    '@langchain/langgraph',
    '@langchain/langgraph-checkpoint-postgres',
    '@langchain/openai',
  ]);
  const dir = makeTempDir();
  const server = await startPostgres({ dir });
  const sql = postgres(server.url, { max: 1 });
  const checkpointer = library.PostgresSaver.fromConnString(server.url);
  try {
    await checkpointer.setup();
    const model = new library.ChatOpenAI({
      model: 'coder',
      apiKey: 'none',
      configuration: { baseURL: baseUrl },
    });
    const messages = channel === 'delta' ? library.MessagesDeltaValue : library.MessagesValue;
    const graph = new library.StateGraph(new library.StateSchema({ messages }))
      .addNode('model', async (state) => ({ messages: [await replyOf(model, state)] }))
      .addEdge(library.START, 'model')
      .compile({ checkpointer });
    return await work({
      postgresPid: required(server.pid, "Postgres's pid"),
      async takeTurn(threadId, content) {
        await graph.invoke(
          { messages: [{ role: 'user', content }] },
          { configurable: { thread_id: threadId } },
        );
      },
      databaseBytes: async () =>
        Number((await sql`select pg_database_size(current_database())`.values())[0]?.[0]),
    });
  } finally {
    // `end` doesn't wait for its connections to close, so some may hear the server stop.
    checkpointer.pool.on('error', () => undefined);
    await Promise.all([checkpointer.end(), sql.end()]);
    await server.stop();
    await rm(dir, { recursive: true, force: true });
  }
}

/** Not `invoke`, which after a streamed reply downloads a tokenizer and counts the whole context with it. */
async function replyOf(model: ChatModel, { messages }: State): Promise<Chunk | undefined> {
  let reply: Chunk | undefined;
  for await (const chunk of await model.stream(messages)) reply = reply?.concat(chunk) ?? chunk;
  return reply;
}
