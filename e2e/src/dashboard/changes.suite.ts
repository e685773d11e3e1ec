import { expect, test } from 'vitest';
import { call } from '../support/agent-script';
import { commitFiles, filesIn, putFiles } from '../support/project';
import { button, expectTexts } from '../support/use-dashboard';

/** The Changes view, attempts and landing. */
export function testChanges(world, dashboard) {
  const bash = (command) => call('bash', { command });

  async function confirm(page, verb) {
    await button(page.getByRole('dialog'), verb).press('Space');
    await page.getByRole('dialog').waitFor({ state: 'detached' });
  }

  test('changes show as they are made, comments and a review outlast a reload, and a file is put back and returns', async () => {
    const cwd = world.newDirectory();
    putFiles(cwd, { 'a.ts': 'let one;\n', b: 'old\n' });
    const session = await world.converse({ cwd });
    const page = await dashboard.go(`/sessions/${session.id}/changes`);
    await page.getByText('No file was changed.').waitFor();
    world.model.callTools([bash("echo '<b>two</b>' >> a.ts; echo new > b")]);
    world.model.replyWith('Done');
    await session.turn('Change them');
    await expectTexts(page.locator('.diff-line code'), ['let one;', '<b>two</b>', 'old', 'new']);
    await expectTexts(page.locator('.diff-line .hljs-keyword'), ['let']);

    await page.locator('.diff-line code').getByText('<b>two</b>').click();
    await page.getByLabel('Comment on a.ts:2').fill('No markup');
    const reviewing = world.model.holdAfter('');
    await button(page, 'Review').press('Space');
    await page.getByText('A fresh agent is looking').waitFor();
    await reviewing.reached;
    await page.reload();
    await expectTexts(page.getByLabel('Comment on a.ts:2'), ['No markup']);
    await page.getByText('A fresh agent is looking').waitFor();
    reviewing.release('It lacks a test');
    await page.getByRole('region', { name: 'Review' }).getByText('It lacks a test').waitFor();

    await button(page.locator('[data-path=b]'), 'Put back…').press('Space');
    await page.locator('dialog .primary:enabled').waitFor();
    await confirm(page, 'Put back');
    await expectTexts(page.locator('.file-diff header code'), ['a.ts']);
    expect(filesIn(cwd)).toEqual({ 'a.ts': 'let one;\n<b>two</b>\n', b: 'old\n' });
    await button(page, 'Undo…').press('Space');
    await page.locator('dialog .primary:enabled').waitFor();
    await confirm(page, 'Undo');
    expect(filesIn(cwd).b).toBe('new\n');

    world.model.replyWith('Mended');
    await button(page, 'Send to the agent').press('Space');
    await page.getByText('Mended').waitFor();
    await page.getByRole('link', { name: /^changed .*a\.ts/ }).waitFor();
    expect(world.model.lastRequest.prompt).toContain('a.ts:2\n> <b>two</b>\nNo markup');
  });

  test('attempts stand side by side, take one row of the list, and the one that passed lands', async () => {
    const cwd = commitFiles(world.newDirectory(), { answer: '0\n' });
    const { page } = await dashboard.openSession({ cwd });
    let tries = 0;
    world.model.respondBy(({ messages }) =>
      messages.at(-1).role === 'user' ? { toolCalls: [bash(`echo ${++tries} > answer`)] } : 'Tried',
    );
    await button(page, 'Session actions').press('Space');
    await button(page, 'Start attempts').press('Space');
    await page.getByRole('dialog').getByLabel('Prompt').fill('Find the answer');
    await page.getByLabel('Number').fill('2');
    await page.getByLabel('Check to run').fill('grep 2 answer');
    await confirm(page, 'Start');

    await page.locator('.attempt').getByText('Check failed').waitFor();
    const passed = page.locator('.attempt', { hasText: 'Check passed' });
    await expectTexts(passed.locator('pre'), ['2']);
    await page.locator('.sidebar').getByText('2 attempts, 1 passed').waitFor();
    await passed.locator('button:enabled').press('Space');
    await page.locator('dialog .primary:enabled').waitFor();
    expect(filesIn(cwd).answer).toBe('0\n');
    await confirm(page, 'Land');
    await passed.getByText('landed').waitFor();
    expect(filesIn(cwd).answer).toBe('2\n');
  });
}
