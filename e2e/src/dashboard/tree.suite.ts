import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { EntryBody } from '@coppice/protocol';
import { importThread } from '@coppice/testing';
import { describe, expect, test } from 'vitest';
import { call } from '../support/agent-script';
import { eventually } from '../support/eventually';
import {
  button,
  composerOf,
  expectAccessible,
  expectMessages,
  expectTexts,
  marked,
  send,
} from '../support/use-dashboard';

/** Going back, and the tree. */
export function testTree(world, dashboard) {
  describe('going back', () => {
    const THREAD = ['Write one', 'Wrote one', 'Write two', 'Wrote two'];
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
      // Playwright's `waitForFunction` looks again with eval, which the page's policy forbids.
      await eventually(() => page.evaluate(`localStorage.getItem('jump ${session.id}')`));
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
    const { session, page } = await dashboard.openSession();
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
    const { session, page } = await dashboard.openSession();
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
}
