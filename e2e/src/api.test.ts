import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { findGateway } from '@coppice/client/launch';
import { coppiceScript } from '@coppice/profile/gateway-record';
import { findHome } from '@coppice/profile/home';
import { findTool, makeTempDir } from '@coppice/testing';
import { describe, expect, test } from 'vitest';
import { expectOnlyTheTokenToGetIn, PUBLIC, REFLECTION } from './support/bare-calls';
import { ANY_MODE, useWorld } from './support/world';

/** Runs a script until it has printed `last` or has ended, and returns all that it printed. */
async function runShellUntil(script, last, options) {
  const shell = spawn('/bin/sh', ['-ec', `exec 2>&1\n${script}`], { ...options, detached: true });
  const closed = once(shell, 'close');
  let output = '';
  for await (const text of shell.stdout.setEncoding('utf8')) {
    output += text;
    if (!output.includes(last)) continue;
    process.kill(-shell.pid);
    break;
  }
  await closed;
  return output;
}

describe('the gateway', () => {
  const world = useWorld(ANY_MODE);

  test('listens on loopback, and no method answers without the token, there or on the socket', async () => {
    const { cluster } = world;
    const { grpcAddress, socket } = findGateway(findHome(cluster.env));
    expect(grpcAddress).toMatch(/^127\.0\.0\.1:\d+$/);
    await expectOnlyTheTokenToGetIn({ ...cluster.endpoint, address: grpcAddress });
    await expectOnlyTheTokenToGetIn({ ...cluster.endpoint, address: `unix:${socket}` });
  });

  const grpcurl = findTool('grpcurl');
  if (grpcurl) {
    test('the grpcurl lines of the docs list the API, run a turn, approve a command and watch from a cursor', async () => {
      const { cluster, model } = world;
      world.configure({ approval: 'ask-command' });
      const doc = readFileSync(new URL('../../docs/develop/api.md', import.meta.url), 'utf8');
      const script = doc.match(/(?<=^```sh\n).*?(?=^```$)/gms).join('');
      const bin = makeTempDir();
      symlinkSync(grpcurl, join(bin, 'grpcurl'));
      symlinkSync(coppiceScript(), join(bin, 'coppice'));
      writeFileSync(join(cluster.workDir, 'marker.txt'), '');
      const env = { ...cluster.env, PATH: `${bin}${delimiter}${cluster.env.PATH}` };
      model.callTools([{ name: 'bash', arguments: { command: 'date' } }]);
      model.replyWith('It is today');

      const output = await runShellUntil(script, '"heartbeat"', { cwd: cluster.workDir, env });

      expect(output).toMatch(/"outcome": "OUTCOME_COMPLETED",\s+"answer": ".*marker\.txt/);
      expect(output).toMatch(/^date$.*"outcome": "OUTCOME_COMPLETED",\s+"answer": "It is today"/ms);
      const [, from, first, rest] = /Watching from (\d+)\s+\{\s+"event": \{\s+"cursor": "(\d+)"(.*)/s.exec(
        output,
      );
      expect(Number(first)).toBe(Number(from) + 1);
      expect(rest).toMatch(/"answeredBy": "walk".*"toolResult".*It is today.*"heartbeat"/s);
      expect(output).toContain('message SubmitInputRequest {');
      expect(output).toContain('"status": "SERVING"');
      const listed = output.match(/^(coppice|grpc)\.[\w.]+$/gm);
      const forClients = PUBLIC.filter(
        (path) => !REFLECTION.includes(path) && !path.includes('.HostLinkService/'),
      );
      const served = forClients.map((path) => path.split('/')[1]);
      expect(new Set(listed)).toEqual(new Set(served));
      expect(listed.filter((name) => !doc.includes(`| \`${name}\``))).toEqual([]);
    });
  }
});
