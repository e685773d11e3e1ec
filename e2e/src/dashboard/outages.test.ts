import { ApprovalMode } from '@coppice/protocol';
import { findChromium } from '@coppice/testing/browser';
import { describe, expect, test } from 'vitest';
import { call } from '../support/agent-script';
import {
  button,
  composerOf,
  expectComposer,
  expectMessages,
  expectTexts,
  itemOf,
  queued,
  send,
  useDashboard,
} from '../support/use-dashboard';
import { EITHER_MODE, useWorld } from '../support/world';

const chromium = findChromium();

describe.runIf(chromium)('the dashboard without its gateway', () => {
  const world = useWorld(EITHER_MODE);
  const dashboard = useDashboard(world, chromium);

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

  test('a crash of the gateway in mid-reply leaves no gap and no repeat, and what waits for it is taken back', async () => {
    const { session, page } = await dashboard.openSession();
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
});
