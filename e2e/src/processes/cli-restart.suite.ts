import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GatewayLink } from '@coppice/client';
import { readLiveRecord } from '@coppice/profile/gateway-record';
import { findHome } from '@coppice/profile/home';
import { expect, test } from 'vitest';
import { eventually } from '../support/eventually';

/** Commands that find the gateway, lose it and start it again. */
export function testCliRestart(world, mode) {
  test('gateway start finds what runs, and lists each service with its process', async () => {
    const { cluster } = world;
    const { json } = await cluster.cli(['gateway', 'start', '--json']);
    expect(json).toMatchObject({
      running: true,
      mode,
      pid: cluster.pids('supervisor')[0],
      dashboardUrl: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/),
    });
    expect(json.grpcAddress).toMatch(/^127\.0\.0\.1:\d+$/);
    for (const name of ['gateway', 'session-store', 'turn-runner', 'gc']) {
      expect(json.services).toContainEqual({ name, pid: cluster.pids(name)[0], trouble: null });
    }
  });

  test('chat rides out a crash of the gateway, and only an embedded one gets its environment', async () => {
    const { cluster, model } = world;
    const first = model.holdAfter('Before');
    const call = { toolCalls: [{ name: 'bash', arguments: { command: 'echo "[$GREETING]"' } }] };
    // Embedded, the runner dies too, and the reply is asked for again.
    if (mode === 'embedded') model.replyWith({ text: 'Anew', ...call });
    model.replyWith('Done.');
    const chat = cluster.spawnCli(['chat', '--approval', 'auto', 'do it'], { env: { GREETING: 'hi' } });
    await chat.printed('Before');
    await cluster.crash('gateway');
    await chat.printed('The gateway is back.');
    first.release({ text: ' and after', ...call });

    const { exitCode, stdout, stderr } = await chat.result;
    expect(stdout).toBe(mode === 'embedded' ? 'Before\nAnew\nDone.\n' : 'Before and after\nDone.\n');
    expect(stderr.includes('given up')).toBe(mode === 'embedded');
    expect(stderr).toContain(mode === 'embedded' ? '[hi]' : '[]');
    expect(exitCode).toBe(0);
  });

  if (mode === 'embedded')
    test("one shell's variables never reach another project's session", async () => {
      const { cluster, model } = world;
      const [a, b] = ['a', 'b'].map((name) => {
        const cwd = join(cluster.workDir, name);
        mkdirSync(cwd);
        return { cwd, env: { WHOSE: name, PATH: `/venv-${name}:${cluster.env.PATH}` } };
      });
      writeFileSync(join(cluster.env.HOME, '.profile'), 'echo Welcome; export WHOSE=login');
      const command = 'echo "$WHOSE $OLLAMA_HOST $(echo $PATH | grep -o venv-.)"';
      const call = { toolCalls: [{ name: 'bash', arguments: { command } }] };
      const printed = () => model.lastRequest.messages.at(-1).text.trim();
      model.reset();
      model.respondBy(() => call);
      const first = await cluster.cli(['chat', '--json', '--approval', 'ask-command', 'go'], b);
      const { sessionId } = first.json;

      // None of these is an accepted prompt.
      expect((await cluster.cli(['session', 'continue', sessionId], a)).exitCode).not.toBe(0);
      await cluster.cli(['session', 'approve', sessionId], a);
      expect(printed()).toBe('b 127.0.0.1:0 venv-b');

      // The other shell starts the process, and approves.
      await cluster.terminate('gateway');
      const { stderr } = await cluster.cli(['session', 'approve', sessionId], a);
      expect(printed()).toBe('login 127.0.0.1:0');
      expect(stderr).toContain('plain login environment');

      // It starts the process again before a client that waits has noticed the crash.
      model.reset();
      model.holdAfter('Before');
      model.replyWith(call);
      model.replyWith('Done.');
      const chat = cluster.spawnCli(['chat', '--approval', 'auto', 'go'], b);
      await chat.printed('Before');
      chat.process.kill('SIGSTOP');
      await cluster.crash('gateway');
      const starting = cluster.cli(['gateway', 'start'], a);
      // The client has only seconds to send its variables again, from when the process is ready.
      await eventually(async () => readLiveRecord(findHome(cluster.env)));
      chat.process.kill('SIGCONT');
      await starting;
      expect((await chat.result).stderr).not.toContain('plain login environment');
      expect(printed()).toBe('b 127.0.0.1:0 venv-b');

      // A move leaves them behind. A client with no variables, as the dashboard is, prompts it next.
      const [{ sessionId: moved }] = (await cluster.cli(['session', 'list', '--json'], b)).json.sessions;
      await cluster.cli(['session', 'move', moved, a.cwd], b);
      model.replyWith(call);
      model.replyWith('Done.');
      const link = new GatewayLink(cluster.endpoint);
      const prompt = { sessionId: moved, message: { text: 'go' }, wait: true };
      await link.call(({ inputs }) => inputs.submitInput(prompt)).finally(() => link.close());
      expect(printed()).toBe('a 127.0.0.1:0 venv-a');
    });
}
