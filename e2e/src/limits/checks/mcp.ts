import assert from 'node:assert/strict';
import { serveResults } from '../../support/mcp/many-tools';
import { assertSame, filled, type Trial } from '../trial';

const PROMPTS = 200;
const PROMPT_BYTES = 512 * 1024;
const DEFINITION_BYTES = 512 * 1024;
/** For the name and the other fields of a tool's definition. */
const OVERHEAD_BYTES = 1024;

interface Listed {
  readonly tools: string[];
  readonly prompts: string[];
  readonly problem: string;
}

export async function checkMcp(trial: Trial): Promise<void> {
  const offer = {
    prompts: PROMPTS,
    promptBytes: PROMPT_BYTES,
    schemaBytes: DEFINITION_BYTES - OVERHEAD_BYTES,
  };
  const text = (): string => filled('語', offer.promptBytes);
  const server = await serveResults(
    { tools: {}, prompts: {} },
    ({ method }) =>
      ({
        'tools/list': {
          tools: [
            {
              name: 'large',
              inputSchema: { type: 'object', description: filled('word ', offer.schemaBytes) },
            },
          ],
        },
        'prompts/list': {
          prompts: Array.from({ length: offer.prompts }, (_, index) => ({ name: `p${index}` })),
        },
        'prompts/get': { messages: [{ role: 'user', content: { type: 'text', text: text() } }] },
      })[method],
  );
  const list = async (): Promise<{ listed: Listed | undefined; printed: string }> => {
    const { json, stdout, stderr } = await trial.run(['mcp', 'list', '--json']);
    return { listed: (json['servers'] as Listed[])[0], printed: stdout + stderr };
  };
  try {
    trial.configure({ mcpServers: { big: { url: server.url } } });
    const full = await list();
    assert.deepEqual([full.listed?.tools.length, full.listed?.prompts.length], [1, PROMPTS]);
    assert.doesNotMatch(full.printed, /Only the first/);

    offer.schemaBytes = DEFINITION_BYTES;
    assert.match((await list()).listed?.problem ?? '', /limit of 512 KB/);

    Object.assign(offer, { prompts: PROMPTS + 1, schemaBytes: 0 });
    const over = await list();
    assert.equal(over.listed?.prompts.length, PROMPTS);
    assert.match(over.printed, /has 201 prompts\. Only the first 200 are listed/);

    const sessionId = await trial.chat(['/mcp__big__p0']);
    const [message] = (await trial.thread(sessionId)).flatMap((kind) =>
      kind.$case === 'userMessage' ? kind.userMessage : [],
    );
    assertSame(message?.text ?? '', text());
    offer.promptBytes++;
    await trial.isRefused('512 KB', ['chat', '--session', sessionId, '/mcp__big__p0']);
  } finally {
    await server.close();
  }
}
