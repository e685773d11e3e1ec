import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { ApprovalMode, EntryBody, QueueMode, SIGN_IN_PATH, WEB_API_PATH } from '@coppice/protocol';
import { importThread, makeTempDir } from '@coppice/testing';
import { findChromium } from '@coppice/testing/browser';
import { describe, expect, test } from '@jest/globals';
import { DECLARED } from './support/declared-methods';
import { eventually } from './support/eventually';
import {
  button,
  clickAgain,
  expectAccessible,
  expectMessages,
  expectTexts,
  send,
  useDashboard,
  withClockStopped,
} from './support/use-dashboard';
import { EITHER_MODE, useWorld } from './support/world';

const world = useWorld(EITHER_MODE);
const chromium = findChromium();
const call = (name, args) => ({ name, arguments: args });

describe("the dashboard's server", () => {
  const UPGRADE = {
    connection: 'upgrade',
    upgrade: 'websocket',
    'sec-websocket-version': '13',
    'sec-websocket-key': Buffer.alloc(16).toString('base64'),
  };
  const CALLABLE = DECLARED.filter((path) =>
    /^\/coppice\.v1\.(?!\w*Store|Workspace|HostLink|Token|SignIn)/.test(path),
  );
  const each = (paths, status) => Object.fromEntries(paths.map((path) => [path, status]));
  const newLink = () => world.link.call(({ signIns }) => signIns.createSignInLink({}));

  function ask(url, headers, method = 'GET') {
    return new Promise((resolve, reject) =>
      request(url, { method, headers, agent: false })
        .on('upgrade', (response, socket) => (socket.destroy(), resolve(response)))
        .on('response', (response) => resolve(response.resume()))
        .on('error', reject)
        .end(),
    );
  }

  async function upgradeEach(origin, paths, headers) {
    const statuses = {};
    for (const path of paths)
      statuses[path] = (await ask(origin + WEB_API_PATH + path, { ...UPGRADE, ...headers })).statusCode;
    return statuses;
  }

  test('each route refuses a request with no sign-in, a foreign Origin or a foreign Host', async () => {
    const { dashboardUrl: origin, code } = await newLink();
    const foreign = `elsewhere.test:${new URL(origin).port}`;
    const signInUrl = origin + SIGN_IN_PATH;
    const byLink = { origin, authorization: `Link ${code}` };
    const [setCookie] = (await ask(signInUrl, byLink, 'POST')).headers['set-cookie'];
    expect(setCookie).toMatch(/; HttpOnly; SameSite=Strict/);
    const [cookie] = setCookie.split(';');
    const byToken = { origin, cookie, authorization: `Bearer ${world.cluster.endpoint.token}` };

    expect(await upgradeEach(origin, DECLARED, { origin })).toEqual(each(DECLARED, 401));
    const strangers = [
      { origin: `http://${foreign}` },
      { origin: 'http://127.0.0.1:1' },
      { origin: 'null' },
      { host: foreign },
      { host: foreign, origin: `http://${foreign}` },
    ];
    for (const stranger of strangers) {
      const headers = { ...byToken, ...stranger };
      expect(await upgradeEach(origin, DECLARED, headers)).toEqual(each(DECLARED, 403));
      for (const method of ['GET', 'POST', 'DELETE'])
        expect((await ask(signInUrl, headers, method)).statusCode).toBe(403);
      expect((await ask(origin, headers)).statusCode).toBe(403);
    }
    expect(await upgradeEach(origin, CALLABLE, { cookie })).toEqual(each(CALLABLE, 403));
    expect(await upgradeEach(origin, DECLARED, { origin, cookie })).toEqual({
      ...each(DECLARED, 404),
      ...each(CALLABLE, 101),
    });

    // A link works once, and a cookie until its sign-out.
    for (const headers of [byLink, { origin, authorization: 'Bearer wrong' }, { origin }])
      expect((await ask(signInUrl, headers, 'POST')).statusCode).toBe(401);
    await ask(signInUrl, { origin, cookie }, 'DELETE');
    expect((await ask(signInUrl, { cookie })).statusCode).toBe(401);
  });

  test('it serves its own files alone, under a strict policy', async () => {
    const { dashboardUrl } = await newLink();
    const page = await ask(dashboardUrl, {});
    expect(page.headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(page.headers['content-security-policy']).not.toMatch(/unsafe|\*|https?:|data:/);
    for (const path of ['/server.js', '/..%2fpackage.json', '/dashboard-..%2f..%2fbin%2fcoppice.js'])
      expect((await ask(dashboardUrl + path, {})).statusCode).toBe(404);
  });
});

if (chromium) describe('the dashboard in Chromium', testInChromium);

function testInChromium() {
  const dashboard = useDashboard(world, chromium);
  const queued = (page) => page.locator('.queue li > .clipped');
  const itemOf = (page, text) => page.locator('.queue li', { hasText: text });
  const rowOf = (page, { id }) => page.locator(`.sidebar a[href^="/sessions/${id}"]`);

  const composerOf = (page) => page.getByLabel('Message', { exact: true });
  const expectComposer = (page, text) => expectTexts(composerOf(page), [text]);
  const marked = (page) => page.evaluate(() => [...CSS.highlights.get('found')].map(String));

  async function open(wanted) {
    const session = await world.converse(wanted);
    const page = await dashboard.go(`/sessions/${session.id}`);
    await page.getByText('What should the agent do?').waitFor();
    return { session, page };
  }

  test('a new session takes a turn with attachments, and shows markdown as it streams, and a diff', async () => {
    const { page } = dashboard;
    await button(page, 'New session').click();
    await page.getByLabel('Directory').fill(world.newDirectory());
    const search = page.getByRole('combobox', { name: 'Model' });
    const selected = page.getByLabel('Matches').getByRole('option', { selected: true }).locator('span');
    await expectTexts(selected, ['fake/coder', '200k context · $1 in, $10 out · default']);
    await search.fill('sonnet 5.5');
    await expectTexts(selected, ['anthropic/claude-sonnet-5-5', '1M context · $2 in, $10 out · not ready']);
    await page.getByText('There is no API key for anthropic.').waitFor();
    await search.fill('fake');
    await page.getByRole('option', { name: 'fake/thinker' }).waitFor();
    await search.press('ArrowDown');
    await expectAccessible(page);
    await button(page, 'Create').click();
    const dataTransfer = await page.evaluateHandle(() => {
      const transfer = new DataTransfer();
      transfer.items.add(new File(['Oats are 3 each'], 'prices.txt', { type: 'text/plain' }));
      return transfer;
    });
    await page.getByLabel('Conversation').dispatchEvent('drop', { dataTransfer });
    await button(page, 'Remove prices.txt').waitFor();
    await page.getByLabel('Message', { exact: true }).evaluate(async (field) => {
      const canvas = new OffscreenCanvas(8, 8);
      canvas.getContext('2d');
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([await canvas.convertToBlob()], 'shot.png', { type: 'image/png' }));
      field.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true }));
    });
    await button(page, 'Remove shot.png').waitFor();

    world.model.callTools([call('write', { path: 'cart.js', content: 'const oats = 3;\n' })]);
    const reply = world.model.holdAfter('It is **written**:');
    await send(page, 'Write the cart');
    await expectTexts(page.locator('.reply strong'), ['written']);
    await rowOf(page, { id: '' }).locator('.running').waitFor();
    reply.release('\n\n```js\nconst oats = 3;\n```');
    await expectTexts(page.locator('[data-entry] .reply pre span', { hasText: 'const' }), ['const']);
    await page.locator('.tool').getByText('+const oats = 3;').waitFor();
    await page.getByTitle("The session's cost so far").waitFor();
    await page.getByAltText('shot.png').evaluate((image) => image.decode());
    expect(world.model.lastRequest.model).toBe('thinker');
    expect(JSON.stringify(world.model.lastRequest.body)).toContain('Oats are 3 each');
    await expectAccessible(page);

    // Enter comes before the search has answered.
    await button(page, 'Model: fake/thinker').press('Enter');
    await search.fill('fake cod');
    await search.press('Enter');
    await button(page, 'Model: fake/coder').waitFor();
  });

  test('waiting messages are steered, edited and deleted, and a conflict keeps the edit', async () => {
    const { session, page } = await open();
    const reply = world.model.holdAfter('Working');
    for (const text of ['Begin', 'Later', 'Now', 'Never']) await send(page, text);
    await withClockStopped(page, async () => {
      await button(itemOf(page, 'Never'), 'Delete').click();
      await expectTexts(queued(page), ['Later', 'Now']);
      // The next row's Delete has moved under the pointer.
      await expectTexts(page.locator('.queue li:has(button:hover) > .clipped'), ['Now']);
      await page.mouse.down();
      await page.mouse.up();
    });
    await button(itemOf(page, 'Now'), 'Steer').click();
    await expectTexts(queued(page), ['Now', 'Later']);
    await clickAgain(button(itemOf(page, 'Later'), 'Steer'));

    await button(itemOf(page, 'Later'), 'Edit').click();
    await page.getByLabel('Waiting message').fill('Later, my way');
    const { inputs: waiting } = await session.call(({ inputs }) =>
      inputs.listQueue({ sessionId: session.id }),
    );
    const { id: submissionId, revision } = waiting.at(-1);
    const change = { sessionId: session.id, submissionId, revision, text: 'Later, their way' };
    await session.call(({ inputs }) => inputs.updateInput(change));
    await button(page, 'Save').click();
    await page.getByText('changed elsewhere').waitFor();
    await expectTexts(queued(page), ['Now', 'Later, their way']);
    await expectAccessible(page);
    await button(page, 'Save').click();
    await expectTexts(queued(page), ['Now', 'Later, my way']);

    world.model.respondBy(({ prompt }) => `Did ${prompt}`);
    reply.release();
    await expectMessages(page, ['Begin', 'Working', 'Now', 'Did Now', 'Later, my way', 'Did Later, my way']);
  });

  test('Escape stops the reply and keeps the queue, and a draft outlasts a reload', async () => {
    const { page } = await open();
    const reply = world.model.holdAfter('Half');
    for (const text of ['Begin', 'Next', 'Last', 'Sooner']) await send(page, text);
    await expectMessages(page, ['Begin', 'Half']);
    await page.getByLabel('Message', { exact: true }).fill('Not sent yet');
    await page.keyboard.press('Escape');
    await reply.closed;

    await page.reload();
    await button(itemOf(page, 'Sooner'), 'Steer').click();
    await expectTexts(queued(page), ['Next', 'Sooner', 'Last']);
    expect(await page.getByLabel('Message', { exact: true }).inputValue()).toBe('Not sent yet');
    world.model.respondBy(() => 'OK');
    await button(page, 'Continue').click();
    await expectMessages(page, ['Begin', 'Half', 'Next', 'OK', 'Sooner', 'OK', 'Last', 'OK']);
  });

  test('a run that failed while nobody watched says why, and is tried again', async () => {
    const session = await world.converse();
    world.model.failWith({ status: 400, message: 'Too odd' });
    await session.turn('Begin');
    const page = await dashboard.go(`/sessions/${session.id}`);
    await page.getByText('Too odd').waitFor();
    await expectTexts(rowOf(page, session).locator('.status'), ['Failed']);
    await expectAccessible(page);
    world.model.replyWith('Fine now');
    await button(page, 'Try again').click();
    await expectMessages(page, ['Begin', 'Fine now']);
    await expectTexts(rowOf(page, session).locator('.status'), []);
    await expectTexts(page.getByRole('alert'), []);
  });

  test('a failed run is tried again ahead of its follow-up', async () => {
    const { session, page } = await open({ settings: { approvalMode: ApprovalMode.ASK_COMMAND } });
    world.model.callTools([call('bash', { command: 'touch a' })]);
    world.model.failWith({ status: 400, message: 'Too odd' });
    for (const text of ['Begin', 'Next']) await session.send(text);
    await button(page, 'Approve').click();
    for (const text of ['Fine now', 'Did Next']) world.model.replyWith(text);
    await page.getByText('Too odd').waitFor();
    await button(page, 'Try again').press('Enter');
    await expectMessages(page, ['Begin', 'Fine now', 'Next', 'Did Next']);
  });

  test("an unattended run says what it waits for and what it didn't ask, and a change of mode ends an approval", async () => {
    const { session, page } = await open({ settings: { approvalMode: ApprovalMode.ASK } });
    const touch = () => world.model.callTools([call('bash', { command: 'touch a' })]);
    touch();
    world.model.failWith({ status: 429, message: 'Too many', retryAfterSeconds: 3600 });
    world.model.replyWith('Could not');
    await session.send('Begin', { unattended: true });
    await page.getByText(/^Waiting for the provider: next try at .*, giving up at/).waitFor();
    await page.getByText('Too many').waitFor();
    await button(page, 'Try now').click();
    await expectTexts(page.locator('.warning li'), ['Denied bash: touch a']);

    touch();
    world.model.replyWith('Did');
    await send(page, 'Again');
    await button(page, 'Approve').waitFor();
    await page.getByLabel('Approvals').selectOption(String(ApprovalMode.AUTO));
    await expectMessages(page, ['Begin', 'Could not', 'Again', 'Did']);
    expect(existsSync(join(session.session.cwd, 'a'))).toBe(true);
  });

  test('a second click or Enter approves nothing unread, and each answer is drawn with its call', async () => {
    const { session, page } = await open({ settings: { approvalMode: ApprovalMode.ASK_COMMAND } });
    const names = ['read', 'unread', 'keyed'];
    world.model.callTools(names.map((name) => call('bash', { command: `touch ${name}` })));
    const asks = (name) => expectTexts(page.locator('.question pre'), [`touch ${name}`]);
    await send(page, 'Make them');
    await composerOf(page).fill('Half a thought');
    await button(page, 'Approve').click();
    await asks('unread');
    await clickAgain(button(page, 'Approve'));
    await button(page, 'Deny').click();
    await asks('keyed');

    world.model.replyWith('Made two');
    await page.getByLabel('Why not').focus();
    while (!(await button(page, 'Approve').evaluate((one) => one.matches(':focus-visible'))))
      await page.keyboard.press('Shift+Tab');
    expect(await button(page, 'Approve').evaluate((one) => getComputedStyle(one).outlineOffset)).toBe('2px');
    await withClockStopped(page, async () => {
      await page.keyboard.press('Enter');
      await page.locator('.composer textarea:focus').waitFor();
      await page.keyboard.press('Enter');
    });
    await expectMessages(page, ['Make them', 'Made two']);
    await expectComposer(page, 'Half a thought');
    expect(names.filter((name) => existsSync(join(session.session.cwd, name)))).toEqual(['read', 'keyed']);
    await expectTexts(page.locator('summary code, .answered'), [
      ...['touch read', 'Approved by owner', 'touch unread', 'Denied by owner'],
      ...['touch keyed', 'Approved by owner'],
    ]);
  });

  test('a half-typed answer outlasts the tree, a reload, Escape and its question', async () => {
    const { session, page } = await open();
    world.model.callTools([call('ask_user', { question: 'Which colour?' })]);
    await send(page, 'Paint it');
    const answer = page.getByLabel('Your answer');
    await answer.fill('Gree');
    await answer.press('Escape');
    await page.getByRole('link', { name: 'Tree' }).click();
    await page.getByRole('link', { name: 'Chat' }).click();
    expect(await answer.inputValue()).toBe('Gree');
    await page.reload();
    expect(await answer.inputValue()).toBe('Gree');
    await button(page, 'Stop').click();
    await expectComposer(page, 'Gree');
    expect(await session.transcript()).not.toContainEqual(expect.stringContaining('Gree'));
  });

  test('attachments keep the order chosen, and Send stays in sight under many', async () => {
    const { page } = await open();
    const files = Array.from({ length: 20 }, (_, index) => ({
      name: `${index} of the files that have a rather long name, as a screenshot does.txt`,
      mimeType: 'text/plain',
      buffer: Buffer.alloc(index === 0 ? 2_000_000 : 10, `${index} `),
    }));
    await page.locator('[type=file]').setInputFiles(files);
    await expectTexts(
      page.locator('.composer .chip'),
      files.map(({ name }) => name),
    );
    const { y, height } = await button(page, 'Send').boundingBox();
    expect(y + height).toBeLessThan(page.viewportSize().height);
  });

  test('a session whose directory is missing is moved before it takes a message', async () => {
    const session = await world.converse();
    rmSync(session.session.cwd, { recursive: true });
    const page = await dashboard.go(`/sessions/${session.id}`);
    await composerOf(page).fill('Go on');
    await button(page, 'Move the session').waitFor();
    expect(await button(page, 'Send').isDisabled()).toBe(true);
    await button(page, 'Move the session').click();
    await page.getByLabel('Directory').fill(world.newDirectory());
    await page.keyboard.press('Enter');
    world.model.replyWith('Going on');
    await button(page, 'Send').click();
    await expectMessages(page, ['Go on', 'Going on']);
  });

  test('an approval and a question are marked in the list, and answered in place', async () => {
    const { session, page } = await open({ settings: { approvalMode: ApprovalMode.ASK_COMMAND } });
    world.model.callTools([call('bash', { command: 'touch made.txt' })]);
    world.model.callTools([call('ask_user', { question: 'Which colour?' })]);
    world.model.respondBy(({ messages }) => `Heard: ${messages.at(-1).text}`);
    await send(page, 'Make it');
    await rowOf(page, session).getByText('Needs an answer').waitFor();
    await expectAccessible(page);
    const made = join(session.session.cwd, 'made.txt');
    expect(existsSync(made)).toBe(false);

    await button(page, 'Approve').click();
    await page.getByLabel('Your answer').fill('Green');
    await page.keyboard.press('Enter');
    await page.locator('.reply', { hasText: /Heard: .*Green/s }).waitFor();
    expect(existsSync(made)).toBe(true);
  });

  test('a prompt file is completed, its plan approved, and a prediction taken by Tab alone', async () => {
    world.configure({ composer: { predictions: { mode: 'custom', model: 'fake/thinker' } } });
    const { session, page } = await open({ settings: { planning: true } });
    const prompts = join(session.session.cwd, '.coppice/prompts');
    mkdirSync(prompts, { recursive: true });
    writeFileSync(join(prompts, 'fix.md'), 'Mend bug $1');
    world.model.respondBy(({ model, prompt }) => {
      if (model === 'thinker') return '{"suggestion": "Ship it"}';
      if (prompt === 'Why first?') return 'It is safer';
      return prompt === 'Mend bug 7' ? '<proposed_plan>\nTest first\n</proposed_plan>' : 'Mended';
    });
    const field = page.getByLabel('Message', { exact: true });
    await field.fill('/f');
    await page.getByLabel('Commands').getByText('/fix').waitFor();
    await field.press('Tab');
    await page.keyboard.type('7\n');
    await expectMessages(page, ['Mend bug 7', 'Test first']);

    await send(page, 'Why first?');
    await expectMessages(page, ['Mend bug 7', 'Test first', 'Why first?', 'It is safer']);
    await button(page, 'Approve the plan').click();
    await page.locator('[data-entry]').getByText('Mended').waitFor();
    await page.getByPlaceholder('Ship it').press('Enter');
    await field.press('Tab');
    expect(await field.inputValue()).toBe('Ship it');
    expect(await session.transcript()).not.toContain('user: Ship it');
  });

  test('a message that only begins with a slash reaches the model', async () => {
    const { page } = await open();
    const shown = [];
    for (const text of ['/etc/hosts is wrong', '/usr is full', ' /tree is a command']) {
      world.model.replyWith('So it is');
      await send(page, text);
      if (text === '/usr is full')
        await page.locator('.notices').getByText('No command is named /usr').waitFor();
      shown.push(text.trim(), 'So it is');
      await expectMessages(page, shown);
    }
  });

  test('slash commands run in the order typed and never reach the model, and a mistaken one comes back', async () => {
    const { session, page } = await open();
    for (const [typed, problem] of [
      ['/goal set', 'Usage: /goal TEXT'],
      ['/quit', '/quit works in the terminal UI'],
    ]) {
      await composerOf(page).fill(typed);
      await composerOf(page).press('Enter');
      await page.locator('.notices').getByText(problem).waitFor();
      await expectComposer(page, typed);
    }
    await composerOf(page).fill('/');
    await page.getByLabel('Commands').getByText('/compact [FOCUS]').waitFor();
    await expectAccessible(page);

    world.model.replyWith('Begun');
    for (const text of ['/goal Ship it', '/tools read', 'Begin']) await send(page, text);
    await expectMessages(page, ['Begin', 'Begun']);
    expect(world.model.requests.map(({ toolNames }) => toolNames)).toEqual([['read']]);
    await page.locator('.goal').getByText('Ship it').waitFor();

    world.model.replyWith('The gist.');
    await send(page, '/compact the cart');
    await page.getByText('The context was compacted').waitFor();
    await session.caughtUp();
    expect(session.session.counts).toMatchObject({ userMessages: 1, compactions: 1 });
    await button(page, 'Dismiss').click();
  });

  test('jobs are listed as they start, and one can be stopped', async () => {
    const page = dashboard.page;
    const session = await world.converse();
    await dashboard.go(`/sessions/${session.id}`);
    const commands = ['sleep 300 # <b>one</b>', 'sleep 301'];
    world.model.callTools(
      commands.map((command) => ({ name: 'bash', arguments: { command, background: true } })),
    );
    world.model.replyWith('Both run');
    await session.turn('start them');
    const listed = page.getByRole('list', { name: 'Jobs' }).locator('code');
    await expectTexts(listed, commands);
    await expectAccessible(page);
    await button(page, 'Stop sleep 301').click();
    await page.getByText('has ended. Stopped by the user.').waitFor();
    await expectTexts(listed, commands.slice(0, 1));
    await send(page, '/jobs stop all');
    await listed.waitFor({ state: 'detached' });
  });

  test('the menu renames a session, sets its goal, forks it once and deletes it', async () => {
    const page = dashboard.page;
    const { session } = await world.link.client.sessions.createSession({
      session: { cwd: world.newDirectory() },
    });
    await dashboard.go(`/sessions/${session.id}`);
    async function choose(action, text, verb) {
      await button(page, 'Session actions').click();
      await button(page, action).click();
      await page.keyboard.insertText(text);
      await button(page.getByRole('dialog'), verb).click();
    }
    await choose('Rename', 'Better name', 'Rename');
    await rowOf(page, session).getByText('Better name').waitFor();
    await choose('Set the goal', 'Ship the cart', 'Save');
    await page.locator('.goal').getByText('Ship the cart').waitFor();

    await button(page, 'Session actions').click();
    await button(page, 'Fork').dblclick();
    await page.getByRole('link', { name: 'Source' }).waitFor();
    const forkPath = new URL(page.url()).pathname;
    expect((await world.link.client.tree.listForks({ sessionId: session.id })).forks).toHaveLength(1);
    await button(page, 'Session actions').click();
    await button(page, 'Delete').click();
    await page.goBack();
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    await expectTexts(page.locator('.heading a'), []);
    await page.locator('.composer textarea:focus').waitFor();

    await page.getByLabel('Search', { exact: true }).fill('Better name');
    await page.getByLabel('Search results').locator(`a[href^="/sessions/${session.id}"]`).waitFor();
    await choose('Delete', '', 'Delete');
    await rowOf(page, session).waitFor({ state: 'detached' });
    await page.getByLabel('Search', { exact: true }).clear();
    await dashboard.go(forkPath);
    await page.getByText('Source (deleted)').waitFor();
    expect(await page.getByRole('link', { name: 'Source' }).count()).toBe(0);
  });

  test("the menu chooses a session's tools, and how its waiting messages are delivered", async () => {
    const { session, page } = await open({
      settings: { toolChoice: { $case: 'tools', tools: { names: ['read', 'bash'] } } },
    });
    async function change(action, ...labels) {
      await button(page, 'Session actions').click();
      await button(page, action).click();
      for (const label of labels) await page.getByLabel(label, { exact: true }).click();
      await button(page, 'Save').click();
      await page.getByRole('dialog').waitFor({ state: 'detached' });
      await session.caughtUp();
    }
    await change('Choose the tools', 'bash', 'grep');
    expect(session.session.selection.tools).toEqual({ names: ['grep', 'read'] });
    await change('Choose the tools', 'All tools');
    expect(session.session.selection.tools).toBeUndefined();
    await change('Set the delivery', 'Deliver all follow-ups together');
    expect(session.session.queueModes).toEqual({
      steering: QueueMode.ONE_AT_A_TIME,
      followUp: QueueMode.ALL,
    });
  });

  describe('going back', () => {
    const THREAD = ['Write one', 'Wrote one', 'Write two', 'Wrote two'];
    const composerOf = (page) => page.getByLabel('Message', { exact: true });
    const closed = (page) => page.getByRole('dialog').waitFor({ state: 'detached' });

    async function write(session, content) {
      world.model.callTools([call('write', { path: 'count.txt', content })]);
      world.model.replyWith(`Wrote ${content}`);
      await session.turn(`Write ${content}`);
    }

    async function openCounted() {
      const session = await world.converse();
      for (const content of ['one', 'two']) await write(session, content);
      const count = () => readFileSync(join(session.session.cwd, 'count.txt'), 'utf8');
      return { session, count, page: await dashboard.go(`/sessions/${session.id}`) };
    }

    async function jumpTo(page, { id }, text, ...options) {
      await dashboard.go(`/sessions/${id}/tree`);
      const tree = page.getByLabel('Tree', { exact: true });
      await tree.getByText('Wrote two').waitFor();
      for (const fold of await tree.getByText('more entries').all()) await fold.click();
      await tree.getByText(text).click();
      await button(tree, 'Jump here').click();
      for (const option of options) await page.getByLabel(option).check();
      await button(page, 'Jump').click();
    }

    test('a jump with a summary and files is cancelled whole, and happens whole through a reload', async () => {
      const { session, page, count } = await openCounted();
      const options = ['Put the files back too', 'Take along a summary'];
      const cancelled = world.model.holdAfter('Two was');
      await jumpTo(page, session, 'Write two', ...options);
      await cancelled.reached;
      await button(page, 'Cancel').click();
      await dashboard.go(`/sessions/${session.id}`);
      await eventually(async () => (await session.caughtUp(), !session.session.activeRun));
      await expectMessages(page, THREAD);
      expect([count(), await composerOf(page).inputValue()]).toEqual(['two', '']);

      const summary = world.model.holdAfter('Two was');
      await jumpTo(page, session, 'Write two', ...options);
      await summary.reached;
      await page.waitForFunction(`localStorage.getItem('jump ${session.id}')`);
      await page.reload();
      await page.getByRole('link', { name: 'Chat' }).click();
      await page.getByLabel('Conversation').getByText('Summarizing the branch').waitFor();
      summary.release(' too many.');
      await page.getByText('Put back 1 file.').waitFor();
      await expectMessages(page, THREAD.slice(0, 2));
      await page.getByText('Summary of the branch that was left').waitFor();
      expect([count(), await composerOf(page).inputValue()]).toEqual(['one', 'Write two']);
    });

    test('a rewind stays in the transcript, and its Undo shows the newer work that it would take back', async () => {
      const { session, page, count } = await openCounted();
      await jumpTo(page, session, 'Write two', 'Put the files back too');
      await closed(page);
      await write(session, 'three');
      await dashboard.go('/operations');
      await page.locator('.transcript').waitFor({ state: 'detached' });
      await dashboard.go(`/sessions/${session.id}`);
      const rows = page.locator('article, .rewind-row > span');
      const row = 'Rewound to here, with 1 file';
      await expectTexts(rows, ['Write one', 'Wrote one', row, 'Write three', 'Wrote three']);

      await button(page, 'Undo…').click();
      const dialog = page.getByRole('dialog');
      await dialog.getByText('-three').waitFor();
      await dialog.getByText(session.session.cwd).waitFor();
      await write(session, 'four');
      await button(page, 'Undo the rewind').click();
      await dialog.getByText('The session has gone on since the preview').waitFor();
      await dialog.getByText('-four').waitFor();
      expect(count()).toBe('four');
      await button(page, 'Undo the rewind').click();
      await closed(page);
      await expectTexts(rows, [...THREAD, row]);
      expect([count(), await composerOf(page).inputValue()]).toEqual(['two', '']);
    });

    test("a jump's prompt takes the place of the last jump's, and what was typed stays", async () => {
      const { session, page } = await openCounted();
      const draftAfterJump = async (text) => {
        await jumpTo(page, session, text);
        await closed(page);
        return composerOf(page).inputValue();
      };
      await composerOf(page).fill('my own');
      expect(await draftAfterJump('Write two')).toBe('Write two\n\nmy own');
      expect(await draftAfterJump('Write one')).toBe('Write one\n\nmy own');
      await composerOf(page).fill('Write one, edited');
      expect(await draftAfterJump('Wrote two')).toBe('Write one, edited');
    });
  });

  test('the tree labels an entry, goes back with the files, shows the branch and forks', async () => {
    const { session, page } = await open();
    for (const content of ['zero', 'one', 'two']) {
      world.model.callTools([call('write', { path: 'count.txt', content })]);
      world.model.replyWith(`Wrote ${content}`);
      await session.turn(`Write ${content}`);
    }
    const before = ['Write zero', 'Wrote zero', 'Write one', 'Wrote one'];
    const tree = page.getByLabel('Tree', { exact: true });
    const showTree = () => page.getByRole('link', { name: 'Tree' }).click();
    await showTree();
    await tree.getByText('more entries').click();
    await tree.getByText('Write two').click();
    await button(tree, 'Label').click();
    await page.keyboard.type('turning point\n');
    await tree.getByText('turning point').waitFor();

    const count = () => readFileSync(join(session.session.cwd, 'count.txt'), 'utf8');
    await button(tree, 'Jump here').click();
    await page.getByLabel('Put the files back too').check();
    await page.getByRole('dialog').getByText('+one').waitFor();
    await page.getByLabel('Take along a summary').check();
    world.model.replyWith('Two was too many');
    await button(page, 'Jump').click();
    await page.getByText('Put back 1 file.').waitFor();
    await expectMessages(page, before);
    expect(count()).toBe('one');
    await page.locator('summary', { hasText: /branch/i }).waitFor();
    expect(await page.getByLabel('Message', { exact: true }).inputValue()).toBe('Write two');
    await button(page, 'Undo…').click();
    await button(page, 'Undo the rewind').click();
    await expectMessages(page, [...before, 'Write two', 'Wrote two']);
    await page.getByRole('dialog').waitFor({ state: 'detached' });
    expect(count()).toBe('two');
    await button(page, 'Dismiss').click();

    await showTree();
    await tree.getByText('turning point').click();
    await button(tree, 'Jump here').click();
    await button(page, 'Jump').click();
    await expectMessages(page, before);
    expect(count()).toBe('two');

    world.model.replyWith('Wrote nothing');
    await send(page, 'Write nothing');
    await expectMessages(page, [...before, 'Write nothing', 'Wrote nothing']);
    await showTree();
    await tree.locator('[aria-current=true]', { hasText: 'Wrote nothing' }).waitFor();
    await tree.locator('[data-active=false]').getByText('Wrote two').click();
    await expectAccessible(page);
    await button(tree, 'Fork').click();
    await expectMessages(page, [...before, 'Write two', 'Wrote two']);
    expect(page.url()).not.toContain(session.id);
  });

  test("a hit in a call's arguments is unfolded and marked, and another branch is gone on from", async () => {
    const { session, page } = await open();
    const sessionId = session.id;
    world.model.respondBy(({ prompt }) => `Did ${prompt}`);
    await session.turn('first');
    const { leafId } = (await session.caughtUp(), session.session);
    world.model.callTools([call('bash', { command: `: ${'filler '.repeat(400)}Medlar` })]);
    await session.turn('second');
    await session.turn('loquat');
    const search = page.getByLabel('Search', { exact: true });
    async function find(word) {
      await search.fill(word);
      await page.getByLabel('Search results').locator('mark', { hasText: word }).click();
      await search.clear();
    }
    const isInSight = () =>
      page.evaluate(() => {
        const range = [...CSS.highlights.get('found')].at(-1);
        const { x, y } = range?.getBoundingClientRect() ?? { x: 0, y: 0 };
        return document.elementFromPoint(x + 2, y + 2)?.matches('.arguments');
      });
    await find('medlar');
    await eventually(isInSight);
    expect(await marked(page)).toEqual(['Medlar']);

    await dashboard.go(`/sessions/${sessionId}`);
    await session.call(({ tree }) => tree.navigate({ sessionId, entryId: leafId }));
    await expectMessages(page, ['first', 'Did first']);
    await find('medlar');
    await button(page, 'Go on from here').waitFor();
    await eventually(isInSight);
    await composerOf(page).fill('More');
    expect(await button(page, 'Send').isDisabled()).toBe(true);
    await expectAccessible(page);
    await find('loquat');
    await page.locator('[data-target=true]', { hasText: 'Did loquat' }).waitFor();
    await button(page, 'Go on from here').click();
    await button(page, 'Jump').press('Enter');
    await button(page, 'Send').click();
    await expectTexts(page.locator('.user'), ['first', 'second', 'loquat', 'More']);
  });

  test("the tree shows all of one's messages, and a fold hands the focus on", async () => {
    const bodyAt = (index) =>
      EntryBody.create({ kind: { $case: 'userMessage', userMessage: { text: `Say ${index}` } } });
    const id = await importThread(world.link.client, { cwd: world.newDirectory(), entryCount: 12, bodyAt });
    const page = await dashboard.go(`/sessions/${id}/tree`);
    await page.getByLabel('Show').selectOption('Your messages');
    await expectTexts(page.locator('.node .kind'), Array(12).fill('You'));
    await page.getByLabel('Show').selectOption('The conversation');
    await page.getByText('more entries').press('Enter');
    await expectTexts(page.locator('.node:focus .clipped'), ['Say 9']);
  });

  test('Operations lists a plan, counts an approval once, and claims no health that it cannot see', async () => {
    const planning = await world.converse({ settings: { planning: true } });
    world.model.replyWith('<proposed_plan>Wait</proposed_plan>');
    await planning.turn('Plan it');
    const parent = await world.converse({ settings: { approvalMode: ApprovalMode.ASK_COMMAND } });
    world.model.callTools([call('task', { prompt: 'Touch it' })]);
    world.model.callTools([call('bash', { command: 'touch a' })]);
    const page = await dashboard.go(`/sessions/${parent.id}`);
    await send(page, 'Hand it over');
    await button(page, 'Approve').waitFor();
    await dashboard.go('/operations');
    const work = page.getByRole('region', { name: 'Work' });
    await expectTexts(work.locator('.panel-head .when'), ['0 running, 2 waiting']);
    await expectTexts(work.locator('.title'), ['Plan it', 'Hand it over']);

    const statuses = page.getByLabel('Services').locator('.status');
    await expectTexts(statuses, Array(7).fill('Healthy'));
    await dashboard.go('/');
    world.cluster.freeze('gateway');
    try {
      await page.getByRole('link', { name: 'Operations' }).click();
      await expectTexts(statuses, Array(7).fill('Unknown'));
    } finally {
      world.cluster.thaw('gateway');
    }
  });

  test('a search leads to its entry, and Operations shows health, spend and storage', async () => {
    const session = await world.converse();
    world.model.replyWith('Look in the **quince** module');
    await session.turn('Where is it?');
    const { page } = dashboard;
    await page.getByLabel('Search', { exact: true }).fill('quince');
    await expectTexts(page.locator('.snippet'), ['Look in the quince module']);
    await page.getByLabel('Search results').locator('mark').click();
    await expectTexts(page.locator('[data-target=true]'), ['Look in the quince module']);

    await page.getByRole('link', { name: 'Operations' }).click();
    await expectTexts(page.getByLabel('Services').locator('.status'), Array(7).fill('Healthy'));
    await page
      .getByRole('img', { name: /fake\/coder: \$/ })
      .last()
      .waitFor();
    for (const figure of ['The whole database', 'Unused blobs']) await page.getByText(figure).waitFor();
    await expectAccessible(page);
    await page.getByLabel('Search', { exact: true }).clear();
  });

  test('ten tabs and the command line see one session alike', async () => {
    const { session, page } = await open();
    const tabs = [page];
    while (tabs.length < 10) tabs.push(await dashboard.openTab(`/sessions/${session.id}`));
    const reply = world.model.holdAfter('Streaming');
    const chat = world.cluster.cli(['chat', '--json', '--session', session.id, 'From the shell']);
    for (const tab of tabs) await expectMessages(tab, ['From the shell', 'Streaming']);
    await send(tabs[9], 'From the last tab');
    await expectTexts(queued(page), ['From the last tab']);

    world.model.replyWith('For all');
    reply.release(' ends');
    expect((await chat).json).toMatchObject({ outcome: 'completed', answer: 'Streaming ends' });
    for (const tab of tabs)
      await expectMessages(tab, ['From the shell', 'Streaming ends', 'From the last tab', 'For all']);
  }, 180_000);

  test('hostile text stays text and loads nothing, on the page and in its HTML export', async () => {
    const fetched = [];
    const elsewhere = createServer(({ url }, response) => (fetched.push(url), response.end())).unref();
    await once(elsewhere.listen(0, '127.0.0.1'), 'listening');
    const url = `http://127.0.0.1:${elsewhere.address().port}`;
    const markup = `<script>window.ran=1</script><img id="planted" src="${url}/a" onerror="window.ran=1">`;
    const hostile = `${markup} \u001b]0;title\u0007 ![picture](${url}/b) [link](javascript:window.ran=1)`;

    const { session, page } = await open();
    writeFileSync(join(session.session.cwd, 'page.html'), hostile);
    world.model.callTools([
      call('read', { path: 'page.html' }),
      call('write', { path: 'b.html', content: hostile }),
    ]);
    world.model.replyWith({ reasoning: `So ${hostile}`, text: `See ${hostile}` });
    await session.turn(hostile);
    await page.locator('[data-entry] .reply').waitFor();
    const change = { $case: 'text', text: `Tame ${markup}` };
    await session.call(({ sessions }) => sessions.changeGoal({ sessionId: session.id, change }));

    async function expectInert(tab, places) {
      await tab.locator('details').evaluateAll((folds) => folds.forEach((fold) => (fold.open = true)));
      const text = await eventually(async () => {
        const shown = await tab.locator('main').textContent();
        return shown.split(markup).length > places && shown;
      });
      expect(text).not.toContain('\u001b');
      expect(await tab.locator('#planted, main img, main script, [href^="javascript" i]').count()).toBe(0);
      expect({ ran: await tab.evaluate('window.ran'), fetched }).toEqual({ ran: undefined, fetched: [] });
    }
    // The prompt, the file that was read, the diff, the reasoning and the reply.
    await expectInert(page, 5);

    await button(page, 'Session actions').click();
    const [download] = await Promise.all([
      page.waitForEvent('download'),
      button(page, 'Export as HTML').click(),
    ]);
    const path = join(makeTempDir(), 'export.html');
    await download.saveAs(path);
    const exported = await dashboard.context.newPage();
    await exported.goto(pathToFileURL(path).href);
    await expectInert(exported, 5);
    await expectTexts(exported.locator('#goal:visible'), [`Goal: Tame ${markup}`]);
    elsewhere.close();
  });

  test("a read-only token signs in, can only read, and is out once it's revoked", async () => {
    const { tokens } = world.link.client;
    const { secret } = await tokens.createToken({ name: 'wallboard', readOnly: true });
    const { page } = await open();
    const kept = () => page.evaluate('JSON.stringify(localStorage)');
    await composerOf(page).fill('For my eyes');
    expect(await kept()).toContain('For my eyes');
    const cookies = await dashboard.context.cookies();
    await dashboard.context.clearCookies();
    await page.reload();
    await page.getByLabel('Token').fill(secret);
    await page.keyboard.press('Enter');
    await page.getByText('Your token can only read.').waitFor();
    expect(await page.evaluate('document.cookie')).toBe('');
    expect(await kept()).not.toContain('For my eyes');

    await tokens.revokeToken({ name: 'wallboard' });
    await page.getByText('Your sign-in has ended.').waitFor();
    await expectAccessible(page);
    await dashboard.context.addCookies(cookies);
    await page.reload();
  });

  test('signing out clears what was not sent', async () => {
    const { session, page } = await open();
    world.model.replyWith('Seen');
    await session.turn('For my eyes, once');
    await page.getByRole('link', { name: 'Tree' }).click();
    await page.getByLabel('Tree', { exact: true }).getByText('For my eyes, once').click();
    await button(page, 'Jump here').click();
    await button(page, 'Jump').click();
    await expectComposer(page, 'For my eyes, once');
    await composerOf(page).fill('For my eyes');
    await button(page, 'Sign out (owner)').click();
    await page.getByLabel('Token').fill(world.cluster.endpoint.token);
    expect(await page.evaluate('JSON.stringify(localStorage)')).not.toContain('For my eyes');
    await page.keyboard.press('Enter');
    await rowOf(page, session).click();
    await expectComposer(page, '');
  });

  test('a crash of the gateway in mid-reply leaves no gap and no repeat, and what waits for it is taken back', async () => {
    const { session, page } = await open();
    const first = world.model.holdAfter('One two');
    await send(page, 'Count');
    await expectMessages(page, ['Count', 'One two']);
    await send(page, 'Waiting');
    await button(page, 'Edit').click();
    const operations = await dashboard.openTab('/operations');
    const statuses = operations.getByLabel('Services').locator('.status');
    await expectTexts(statuses, Array(7).fill('Healthy'));
    const late = await dashboard.openTab('/');
    await late.getByText('Choose a session').waitFor();
    // A stack's supervisor would end the outage at once.
    if (EITHER_MODE === 'stack') world.cluster.freeze('supervisor');
    await world.cluster.crash('gateway');
    await page.getByText('Trying again').waitFor();
    await late.getByRole('link', { name: 'Operations' }).click();
    await expectTexts(late.locator('.total b'), ['…']);
    await expectTexts(statuses, Array(7).fill('Unknown'));
    await expectTexts(operations.getByRole('alert'), ["The gateway can't be reached."]);

    await page.getByLabel('Approvals').selectOption('Ask for commands');
    await page.getByText("The gateway can't be reached. Nothing was changed.").waitFor();
    const editor = page.getByLabel('Waiting message');
    await editor.fill('First wording');
    await editor.press('Enter');
    await page.getByText('Saving.').waitFor();
    await editor.fill('Second wording');
    await button(page, 'Session actions').click();
    await button(page, 'Rename').click();
    await page.keyboard.type('Regretted\n');
    await page.getByText('Waiting for the gateway').waitFor();
    await page.keyboard.press('Escape');
    await composerOf(page).fill('Typed wrongly');
    await composerOf(page).press('Enter');
    await button(itemOf(page, 'Typed wrongly'), 'Take back').click();
    await expectComposer(page, 'Typed wrongly');
    const sent = send(page, 'Typed meanwhile');
    await expectTexts(page.locator('.queue .kind'), ['Follow-up', 'Sending']);

    // Embedded, the runner dies too, and the reply is asked for again.
    const [reply, soFar] =
      EITHER_MODE === 'embedded'
        ? [world.model.holdAfter('One two three'), 'One two three']
        : [first, 'One two'];
    world.model.respondBy(() => 'Got it');
    if (EITHER_MODE === 'stack') world.cluster.thaw('supervisor');
    await world.cluster.start();
    await sent;
    await expectMessages(page, ['Count', soFar]);
    await expectTexts(queued(page), ['Waiting', 'Typed meanwhile']);
    await expectTexts(statuses, Array(7).fill('Healthy'));
    await editor.press('Enter');
    await expectTexts(queued(page), ['Second wording', 'Typed meanwhile']);
    reply.release(' four');
    await expectMessages(page, [
      'Count',
      `${soFar} four`,
      'Second wording',
      'Got it',
      'Typed meanwhile',
      'Got it',
    ]);
    await page.getByText('Trying again').waitFor({ state: 'detached' });
    await session.caughtUp();
    const shown = await page
      .locator('[data-entry]')
      .evaluateAll((all) => all.map((one) => +one.dataset.entry));
    expect(shown).toEqual(session.entries.map(({ id }) => id));
    expect(session.session).toMatchObject({ title: 'Count', approvalMode: ApprovalMode.AUTO });
  }, 180_000);

  // Last, since the gateway is then busy indexing.
  test('a session of 100,000 entries scrolls with a bounded page', async () => {
    const bodyAt = (index) =>
      EntryBody.create({ kind: { $case: 'userMessage', userMessage: { text: String(index + 1) } } });
    const thread = { cwd: world.newDirectory(), entryCount: 100_000, bodyAt };
    const page = await dashboard.go(`/sessions/${await importThread(world.link.client, thread)}`);
    const conversation = page.getByLabel('Conversation');
    await conversation.getByText('100000').waitFor();

    let numbers = [100_000];
    while (numbers[0] > 99_500) {
      const [first] = numbers;
      await conversation.evaluate((box) => (box.scrollTop = 0));
      numbers = await eventually(async () => {
        const shown = (await conversation.locator('article').allTextContents()).map(Number);
        return shown[0] < Math.min(first, 99_950) && shown;
      });
      expect(numbers).toEqual(numbers.map((_, index) => numbers[0] + index));
      expect(await conversation.locator('*').count()).toBeLessThan(500);
    }
    await button(page, 'Latest').click();
    await conversation.getByText('100000').waitFor();

    await page.getByRole('link', { name: 'Tree' }).click();
    await page.locator('.tree [aria-current=true]', { hasText: '100000' }).waitFor();
    expect(await page.locator('.tree *').count()).toBeLessThan(500);
  }, 300_000);
}
