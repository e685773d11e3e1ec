import { startCluster, startFakeModel } from '@coppice/testing';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';

describe.each(['embedded', 'stack'])('%s', (mode) => {
  let model, cluster;
  beforeAll(async () => {
    model = await startFakeModel();
    cluster = await startCluster(mode, { config: model.config });
  }, 180_000);
  afterAll(() => Promise.all([cluster?.stop(), model?.stop()]));

  test('gateway start finds what runs, and lists each service with its process', async () => {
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
});
