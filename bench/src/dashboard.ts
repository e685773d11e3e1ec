import { GatewayLink } from '@coppice/client';
import { findChromium, launchChromium, type Page, signIn } from '@coppice/testing/browser';
import { untilIndexed } from './followers';
import { createLongSession } from './long-session';
import { timeSideBySide } from './measure';
import { withProduct } from './product';
import { printTable, showMs, showRatio } from './report';

const ROUNDS = { rounds: 15, warmUpRounds: 2 };

export async function benchDashboard(): Promise<void> {
  const chromium = findChromium();
  if (!chromium) return;
  await withProduct('stack', async (product) => {
    const shortId = await createLongSession(product, 200);
    const longId = await createLongSession(product, 100_000);
    await untilIndexed(product);
    const link = new GatewayLink(product.cluster.endpoint);
    const browser = await launchChromium(chromium);
    try {
      const page = await signIn(await browser.newContext(), link);
      const { short, long } = await timeSideBySide(
        { short: () => open(page, shortId, 200), long: () => open(page, longId, 100_000) },
        ROUNDS,
      );
      printTable("From a session's URL to its last entry on the page, on the stack", [
        ['200 entries', '100,000 entries', 'Ratio'],
        [showMs(short.medianMs), showMs(long.medianMs), showRatio(long.medianMs / short.medianMs)],
      ]);
    } finally {
      await browser.close();
      link.close();
    }
  });
}

async function open(page: Page, sessionId: string, lastEntryId: number): Promise<void> {
  await page.goto(new URL(`/sessions/${sessionId}`, page.url()).href);
  // A locator looks ever less often, which would round the times off.
  await page.evaluate(`new Promise(function look(found) {
    if (document.querySelector('[data-entry="${lastEntryId}"]')) found();
    else requestAnimationFrame(() => look(found));
  })`);
}
