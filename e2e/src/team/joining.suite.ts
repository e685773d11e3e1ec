import { statSync } from 'node:fs';
import { connectService } from '@coppice/client';
import { joinedEndpoint } from '@coppice/client/launch';
import { joinedServerPath, readJoinedServer } from '@coppice/profile/joined';
import { INVITATION_PREFIX, InvitationCode, ProblemCode, SessionServiceDefinition } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { eventually } from '../support/eventually';
import { Machine } from '../support/machine';

const decode = (code) =>
  InvitationCode.decode(Buffer.from(code.slice(INVITATION_PREFIX.length), 'base64url'));
const encode = (code) =>
  INVITATION_PREFIX + Buffer.from(InvitationCode.encode(code).finish()).toString('base64url');

/** A reader's machine starts no host, which keeps these quick. */
export function testJoining(team) {
  const { world } = team;
  const owner = (...args) => world.cluster.cli(args);
  const invite = async (...args) => (await owner('invite', ...args, '--read-only', '--json')).json.code;

  test('an invitation works once, also for two at once, and then commands need no variable and no profile', async () => {
    await owner('profile', 'create', 'shop');
    const code = await invite('Reader', '--profile', 'shop');
    const machines = [new Machine(world.cluster), new Machine(world.cluster)];
    const wrapped = ` "${code.slice(0, 50)}\r\n${code.slice(50)}"\r\n`;
    const results = await Promise.all(machines.map((each) => each.cli(['join', '-'], { stdin: wrapped })));
    expect(results.map(({ exitCode }) => exitCode).sort()).toEqual([0, 1]);
    expect(results.map(({ stderr }) => stderr).join('')).toContain('That invitation has been used.');

    const joined = machines.find(({ home }) => readJoinedServer(home));
    expect(joined.server).toMatchObject({ person: 'reader', profile: 'shop', tls: true });
    expect(statSync(joinedServerPath(joined.home)).mode & 0o777).toBe(0o600);
    const { id } = await world.converse({ profile: 'shop', settings: { model: 'demo' } });
    expect((await joined.cli(['session', 'list', '--json'])).json.sessions).toMatchObject([
      { sessionId: id },
    ]);

    expect((await joined.cli(['use', 'local', '--json'])).json.using).toBe('local');
    expect((await joined.cli(['gateway', 'status', '--json'])).json.mode).toBe(null);
    await joined.cli(['use', 'server']);
    expect((await joined.cli(['gateway', 'status', '--json'])).json.mode).toBe('remote');
    expect((await joined.cli(['gateway', 'status', '--local', '--json'])).json.mode).toBe(null);
  });

  test('one that has expired or was withdrawn is refused, and an invitation is no token', async () => {
    const [brief, withdrawn] = [await invite('brief', '--expires', '1s'), await invite('withdrawn')];
    const { client, close } = connectService(
      { ...joinedEndpoint(team.colleague.server), token: decode(withdrawn).secret },
      SessionServiceDefinition,
    );
    await expect(client.listSessions({}).finally(close)).rejects.toMatchObject({
      code: ProblemCode.FORBIDDEN,
    });
    expect((await owner('token', 'revoke', 'withdrawn')).stdout).toContain('Withdrew the invitation');
    await eventually(async () => (await owner('token', 'list', '--json')).json.invitations.length === 0);
    for (const code of [brief, withdrawn])
      expect((await new Machine(world.cluster).cli(['join', code])).stderr).toContain(
        'has expired, or was withdrawn',
      );
  });

  test('another certificate, a cut code or a lack of TLS sends nothing, and the invitation still works', async () => {
    const code = await invite('careful');
    const machine = new Machine(world.cluster);
    const refusalOf = async (text) => (await machine.cli(['join', text])).stderr;
    expect(await refusalOf(encode({ ...decode(code), certificateSha256: Buffer.alloc(32) }))).toContain(
      "doesn't have the certificate that the invitation names",
    );
    expect(await refusalOf(code.slice(0, -5))).toContain('no whole invitation');
    expect(await refusalOf(encode({ ...decode(code), tls: false, address: 'gateway.invalid:1' }))).toContain(
      'without TLS',
    );
    expect(await refusalOf(code)).toBe('');
    expect(await refusalOf(code)).toContain('Run `coppice leave` first');
  });

  test("a person's second machine gets a token of its own, which leaving revokes", async () => {
    const { json, stderr } = await owner('invite', 'colleague', '--json');
    const { code } = json;
    // This gateway has TLS already.
    expect(stderr).toContain('set gateway.host to 0.0.0.0, and restart');
    const second = new Machine(world.cluster);
    expect((await second.cli(['join', code, '--name', 'colleague-laptop'])).stderr).toContain(
      'The host name colleague-laptop belongs to another token.',
    );
    const tokensOf = async () =>
      (await owner('token', 'list', '--json')).json.tokens.filter(({ person }) => person === 'colleague');
    expect(await tokensOf()).toMatchObject([
      { name: 'colleague', serverHost: false, profiles: ['default'] },
      { name: 'colleague-2' },
    ]);
    expect((await second.cli(['leave'])).exitCode).toBe(0);
    expect([(await tokensOf()).length, readJoinedServer(second.home)]).toEqual([1, undefined]);
  });
}
