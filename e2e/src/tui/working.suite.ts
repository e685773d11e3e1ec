import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ApprovalMode } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { startBeacon } from '../support/beacon';
import { isSummaryRequest } from '../support/small-window';
import { KEY } from '../support/tui';

export function testWhileItWorks({ world, openTui, open, busy, api, prompts, echo, bash, stateOf }) {
  test('commands wait for the turn and its follow-ups, except those that make sense at once', async () => {
    const { session, tui, reply } = await busy();
    const made = join(session.session.cwd, 'made');
    writeFileSync(join(session.session.cwd, '.env'), 'PASS=sesame\n');
    tui.submit('!echo "out$((1+1))" TOKEN=abcd$((1233+1)) $(cat .env) | tee made');
    await tui.shows('When idle·1');
    tui.submit('/queue');
    await tui.shows('Usage: /queue TEXT');
    tui.submit('/help');
    await tui.shows('Remap them in');
    tui.submit('/session');
    await tui.shows('/session rename [TITLE]');
    expect(tui.screen).toMatch(/──\nSteering·1/);

    echo();
    tui.submit('/side an aside');
    await tui.shows(/┃ re begin\s*┃\s*┃ an aside/);
    tui.submit('/model');
    await tui.shows("Commands don't run here");
    tui.type(KEY.escape);
    await tui.hides('an aside');
    await tui.composerHolds('/model');
    tui.type(KEY.ctrl('u'));
    expect(prompts()).toEqual(['begin', 'begin\n\nan aside']);
    expect(await stateOf(session)).toEqual({ running: true, waiting: 3 });
    expect(existsSync(made)).toBe(false);

    reply.release();
    await tui.shows(/re second\n\n\$ echo.*\n {2}out2/);
    tui.submit('!!echo "out$((1+2))"');
    tui.submit('and now?');
    await tui.shows(/› and now\?\n\nre [^]*and now\?/);
    const sent = JSON.stringify(world.model.lastRequest.messages);
    expect(sent).toMatch(/out2 TOKEN=\[masked:TOKEN-\w+\] PASS=\[masked:PASS\]/);
    expect([/out2/, /out3/, /an aside/].map((text) => text.test(sent))).toEqual([true, false, false]);
  });

  test('a command that comes back before a draft runs neither, and a prompt never comes back as a command', async () => {
    const { session, tui } = await open();
    const reply = world.model.holdAfter('Half a reply');
    tui.submit('begin');
    await tui.shows('Half a reply');
    tui.submit('/queue !touch a');
    await tui.shows('After yield·1');
    tui.type(KEY.altUp);
    await tui.composerHolds('␣!touch a');
    tui.type(KEY.ctrl('u'));
    tui.submit('!touch b');
    tui.type(KEY.altUp);
    await tui.composerHolds('!touch b');
    tui.type(KEY.enter, 'touch c', KEY.altUp);
    await tui.composerHolds('␣!touch b\n\ntouch c');

    echo();
    tui.type(KEY.ctrl('q'));
    reply.release();
    await tui.shows(/^re +!touch b/m);
    tui.type(KEY.up);
    await tui.composerHolds('␣!touch b\n\ntouch c');
    expect(prompts()).toEqual(['begin', ' !touch b\n\ntouch c']);
    expect(readdirSync(session.session.cwd)).toEqual([]);
  });

  test('an approval is answered in place, and never by a message that was half typed', async () => {
    world.configure({ approval: 'ask' });
    const { session, tui } = await open();
    const { cwd } = session.session;
    const reply = world.model.holdAfter('One moment.');
    tui.submit('begin');
    tui.type('y');
    await tui.composerHolds('y');
    reply.release({ toolCalls: [{ name: 'write', arguments: { path: 'a.txt', content: 'new line\n' } }] });
    await tui.shows('The question stays open.');
    expect(tui.screen).toMatch(/write needs approval[^]*\+new line/);
    expect(tui.output).toContain('\x1b]9;Coppice: an approval is needed');
    tui.type(KEY.enter);
    await tui.shows('Steering·1');
    tui.type(KEY.altUp);
    await tui.composerHolds('y');
    expect(existsSync(join(cwd, 'a.txt'))).toBe(false);

    world.model.callTools([bash('touch b.txt')]);
    tui.type(KEY.backspace, KEY.down, KEY.enter);
    await tui.shows('bash needs approval');
    expect(readFileSync(join(cwd, 'a.txt'), 'utf8')).toBe('new line\n');

    world.model.callTools([{ name: 'ask_user', arguments: { question: 'Which file, then?' } }]);
    tui.submit('not that file');
    await tui.shows('The agent asks:');
    expect(world.model.lastRequest.messages.at(-1).text).toContain('not that file');
    expect(existsSync(join(cwd, 'b.txt'))).toBe(false);

    world.model.callTools([
      { name: 'todo', arguments: { items: [{ text: 'Pick a name', status: 'in_progress' }] } },
      { name: 'task', arguments: { prompt: 'Ask for a name', title: 'Naming' } },
    ]);
    world.model.callTools([{ name: 'ask_user', arguments: { question: 'Name?', choices: ['Ash', 'Elm'] } }]);
    tui.submit('none');
    await tui.shows(
      /task Naming\s+Agent \w+ · 1 step · ask_user[^]*0 of 1 done\s+\[>\] Pick a name[^]*2 {2}Elm/,
    );
    expect(world.model.requests.at(-2).messages.at(-1).text).toContain('none');

    for (const text of ['Named', 'Understood.']) world.model.replyWith(text);
    tui.submit('2');
    await tui.shows('Understood.');
    expect(world.model.requests.at(-2).messages.at(-1).text).toBe('Elm');
  });

  test('/approval and Shift+Tab reach a waiting approval, and the modes on the way run nothing', async () => {
    world.configure({ approval: 'ask-command' });
    const { session, tui } = await open();
    const has = (name) => existsSync(join(session.session.cwd, name));
    world.model.callTools([bash('touch a.txt')]);
    tui.submit('begin');
    await tui.shows('bash needs approval');
    const first = await session.question();
    // All the way round, to the mode before this one.
    const { problem } = await api().admin.getSandboxStatus({});
    tui.type(KEY.shiftTab.repeat(problem ? 2 : 3));
    const again = await session.until(
      () => session.session.activeRun.question?.id !== first.id && session.session.activeRun.question,
    );
    expect([session.session.approvalMode, again.kind, has('a.txt')]).toEqual([
      ApprovalMode.ASK,
      first.kind,
      false,
    ]);

    world.model.replyWith('Touched.');
    tui.submit('/approval auto');
    await tui.shows('Touched.');
    expect(has('a.txt')).toBe(true);

    world.model.callTools([bash('touch b.txt')]);
    tui.type(KEY.shiftTab, 'more', KEY.enter);
    await tui.shows('bash needs approval');
    expect(has('b.txt')).toBe(false);
  });

  test('a message that comes right after Shift+Tab has the new mode', async () => {
    const { session, tui } = await open();
    const reply = world.model.holdAfter('Half a reply');
    world.model.callTools([bash('touch a.txt')]);
    tui.submit('begin');
    await tui.shows('Half a reply');
    tui.type(KEY.shiftTab, 'more', KEY.enter);
    await session.until(() => session.session.pendingInputs === 1);
    expect(session.session.approvalMode).toBe(ApprovalMode.ASK);
    reply.release();
    await tui.shows('bash needs approval');
  });

  test("an unattended turn says what it waits for, and what it didn't ask", async () => {
    const session = await world.converse({ settings: { approvalMode: ApprovalMode.ASK } });
    const tui = await openTui(`--resume ${session.id} --unattended`);
    world.model.callTools([bash('touch a.txt')]);
    world.model.failWith({ status: 429, message: 'Too many', retryAfterSeconds: 3600 });
    world.model.replyWith('Done.');
    tui.submit('begin');
    await tui.shows(/Too many[^]*Waiting for the provider: next try at .*, giving up at/);
    tui.submit('/continue');
    await tui.shows('nobody was asked:\n  Denied bash: touch a.txt');
    expect(tui.screen).toContain('Denied, since the run is unattended');
  });

  test('a repeated answer, a repeated Enter and a paste of several lines run nothing unread', async () => {
    world.configure({ approval: 'ask' });
    const { session, tui } = await open();
    world.model.callTools([bash('touch read'), bash('touch unread')]);
    tui.type(KEY.paste('![logo][1]\ntouch pasted'));
    await tui.composerHolds('␣![logo][1]\ntouch pasted');
    tui.type(KEY.enter);
    await tui.shows('bash needs approval');
    tui.type('y', KEY.enter, 'y', KEY.enter);
    await tui.shows(/bash needs approval[^]*touch unread/);
    world.model.replyWith('Left it.');
    tui.submit('not that one');
    await tui.shows('Left it.');
    expect(readdirSync(session.session.cwd)).toEqual(['read']);
    const sent = (await session.transcript()).filter((line) => line.startsWith('user: '));
    expect(sent).toEqual(['user:  ![logo][1]\ntouch pasted']);

    tui.submit('/tree');
    await tui.shows(/^❯ .*Left it/m);
    tui.type(KEY.enter, KEY.enter, KEY.down);
    await tui.shows('❯ Label…');
  });

  test('the footer counts jobs, /jobs lists and stops them, and an exit is told', async () => {
    const { tui } = await open();
    const [first, second] = await Promise.all([1, 2].map(() => startBeacon({ background: true })));
    tui.submit('/approval auto');
    await tui.shows('no approvals');
    world.model.callTools([first.call, second.call]);
    world.model.replyWith('Both run.');
    tui.submit('start them');
    await tui.shows(/Both run\.[^]*2 jobs/);
    await first.started;
    first.release();
    await tui.shows(/has\s+ended\.\s+Exit\s+code\s+0\.[^]*1 job\b/);
    tui.submit('/jobs');
    const [, id] = /- (job-\w+) · /.exec(await tui.shows(/- job-\w+ · /));
    tui.submit(`/jobs stop ${id}`);
    await tui.shows(/Stopped\s+by\s+the\s+user/);
    await tui.hides(/1 job\b/);
    expect(world.model.requests).toHaveLength(2);
  });

  test('/plan, /goal and /compact', async () => {
    world.configure({ compaction: { keepRecentTokens: 100 } });
    const { tui } = await open();
    world.model.replyWith(`<proposed_plan>\n${'Do it well. '.repeat(200)}\n</proposed_plan>`);
    tui.submit('/goal set');
    await tui.shows('Usage: /goal TEXT');
    await tui.composerHolds('/goal set');
    tui.type(KEY.ctrl('u'));
    tui.submit('/goal ship it');
    await tui.shows('Goal: ship it');
    tui.submit('/plan the change');
    await tui.shows(/The plan waits for your answer[^]*plan mode/);
    expect(world.model.lastRequest.toolNames).not.toContain('edit');

    world.model.respondBy((request) => (isSummaryRequest(request) ? 'The gist.' : 'Carried out.'));
    tui.submit('y');
    await tui.shows('Carried out.');
    expect(tui.screen).not.toContain('plan mode');
    tui.submit('/compact');
    await tui.shows(/The context was compacted[^]*The gist\./);
  });
}
