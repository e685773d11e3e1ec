import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { NewSession } from '@coppice/protocol';
import {
  type Browser,
  type BrowserContext,
  launchChromium,
  type Locator,
  type Page,
  signIn,
} from '@coppice/testing/browser';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import type { Result } from 'axe-core';
import type { Conversation } from './conversation';
import { eventually } from './eventually';
import type { World } from './world';

const PATIENCE_MS = 45_000;
const AXE_SCRIPT = createRequire(import.meta.url).resolve('axe-core/axe.min.js');

/** A browser that is signed in. */
export class Dashboard {
  browser!: Browser;
  context!: BrowserContext;
  /** The first tab. It stays open, since loading the app takes longer than most tests. */
  page!: Page;
  origin!: string;
  /** Uncaught errors, and what the content security policy had to block. */
  readonly faults: string[] = [];
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  /** Shows a new, empty session in the first tab. */
  async openSession(wanted?: Partial<NewSession>): Promise<{ session: Conversation; page: Page }> {
    const session = await this.#world.converse(wanted);
    const page = await this.go(`/sessions/${session.id}`);
    await page.getByText('What should the agent do?').waitFor();
    return { session, page };
  }

  /** Goes to a path within the app, as its own links do. */
  async go(path: string): Promise<Page> {
    await this.page.evaluate(`history.pushState(null, '', ${JSON.stringify(path)})`);
    return this.page;
  }

  async openTab(path: string): Promise<Page> {
    const page = await this.context.newPage();
    await page.goto(this.origin + path);
    return page;
  }
}

/** Each test ends with the check that no page had a fault. */
export function useDashboard(world: World, chromiumPath: string): Dashboard {
  const dashboard = new Dashboard(world);
  beforeAll(async () => {
    dashboard.browser = await launchChromium(chromiumPath);
    const context = await dashboard.browser.newContext({ reducedMotion: 'reduce' });
    context.setDefaultTimeout(PATIENCE_MS);
    context.on('weberror', (fault) => dashboard.faults.push(String(fault.error().stack)));
    context.on(
      'console',
      (line) => /Content.Security.Policy/i.test(line.text()) && dashboard.faults.push(line.text()),
    );
    dashboard.context = context;
    dashboard.page = await signIn(context, world.link);
    dashboard.origin = new URL(dashboard.page.url()).origin;
  }, 180_000);

  afterEach(async () => {
    for (const page of dashboard.context.pages()) if (page !== dashboard.page) await page.close();
    expect(dashboard.faults.splice(0)).toEqual([]);
  });

  afterAll(() => dashboard.browser.close());
  return dashboard;
}

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole('button', { name, exact: true });
}

export const composerOf = (page: Page): Locator => page.getByLabel('Message', { exact: true });
export const queued = (page: Page): Locator => page.locator('.queue li > .clipped');
export const itemOf = (page: Page, text: string): Locator => page.locator('.queue li', { hasText: text });
export const rowOf = (page: Page, { id }: { id: string }): Locator =>
  page.locator(`.sidebar a[href^="/sessions/${id}"]`);
export const marked = (page: Page): Promise<string[]> =>
  page.evaluate("[...CSS.highlights.get('found')].map(String)");
export const expectComposer = (page: Page, text: string): Promise<void> =>
  expectTexts(composerOf(page), [text]);

/** Returns once the gateway has the message. */
export async function send(page: Page, text: string): Promise<void> {
  const field = composerOf(page);
  await field.fill(text);
  await page.locator('.composer .primary:enabled').waitFor();
  await field.press('Enter');
  await eventually(async () => (await field.inputValue()) === '');
  await page.locator('.composer .primary[aria-busy=false]').waitFor();
}

/** The second click of a double-click, which lands on whatever the first has put there. */
export async function clickAgain(control: Locator): Promise<void> {
  const { mouse } = control.page();
  await control.hover();
  await mouse.down({ clickCount: 2 });
  await mouse.up({ clickCount: 2 });
}

/** For what must follow at once, however slow the machine is. */
export async function withClockStopped(page: Page, work: () => Promise<void>): Promise<void> {
  await page.evaluate('{ const now = performance.now(); void (performance.now = () => now); }');
  await work().finally(() => page.evaluate('delete performance.now'));
}

/** Waits until the elements have just these texts. */
export async function expectTexts(elements: Locator, texts: readonly string[]): Promise<void> {
  let found: string[] = [];
  await eventually(async () => {
    found = (await elements.allTextContents()).map((text) => text.trim());
    return JSON.stringify(found) === JSON.stringify(texts);
  }).catch(() => undefined);
  expect(found).toEqual(texts);
}

export function expectMessages(page: Page, texts: readonly string[]): Promise<void> {
  return expectTexts(page.locator('article'), texts);
}

/** Fails on what axe rates serious or critical, in either theme. */
export async function expectAccessible(page: Page): Promise<void> {
  if (await page.evaluate('!window.axe')) await page.evaluate(readFileSync(AXE_SCRIPT, 'utf8'));
  for (const [colorScheme, runOnly] of [
    ['dark', ['color-contrast']],
    ['light', undefined],
  ] as const) {
    await page.emulateMedia({ colorScheme });
    const options = JSON.stringify({ runOnly, resultTypes: ['violations'] });
    const violations = await page.evaluate<Result[]>(`axe.run(${options}).then((all) => all.violations)`);
    const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
    expect(
      serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme}, ${id}: ${html}`)),
    ).toEqual([]);
  }
}
