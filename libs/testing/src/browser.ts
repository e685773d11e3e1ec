import type { Link } from '@coppice/client/browser';
import { type Browser, type BrowserContext, chromium, type Page } from 'playwright-core';
import { findTool } from './find-tool';

export type { Browser, BrowserContext, Locator, Page } from 'playwright-core';

/** The build that has no windows takes half the CPU. */
export function findChromium(): string | undefined {
  return findTool('chromium', { preferred: 'chromium-headless-shell' });
}

/** Headless, and with one renderer for all tabs, since each costs a second of CPU. */
export function launchChromium(executablePath: string): Promise<Browser> {
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic', '--process-per-site'] });
}

/** Opens the dashboard by a one-time link. */
export async function signIn(context: BrowserContext, link: Pick<Link, 'call'>): Promise<Page> {
  const { dashboardUrl, code } = await link.call(({ signIns }) => signIns.createSignInLink({}));
  const page = await context.newPage();
  await page.goto(`${dashboardUrl}/#code=${code}`);
  await page.getByLabel('Search').waitFor();
  return page;
}
