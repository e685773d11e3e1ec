import { pages } from '@coppice/client';
import type { ModelChoice } from '@coppice/protocol';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';

export async function offeredModels({ link, current }: TuiContext): Promise<ModelChoice[]> {
  const request = { profile: current.profile, environment: link.environment };
  const models: ModelChoice[] = [];
  for await (const page of pages(link, ({ profiles }, cursor) => profiles.listModels({ ...request, cursor })))
    models.push(...page.models);
  return models;
}

/** Tells a user whose first prompt would reach no real model what to do. */
export async function pointToProvider(tui: TuiContext): Promise<void> {
  const { current } = tui;
  if (current.session) return;
  // It is only advice: whatever fails here fails again, in plain view, with the first prompt.
  const models = await offeredModels(tui).catch(() => undefined);
  if (!models) return;
  const usual = models.find(({ isDefault }) => isDefault);
  const named = current.upcoming.settings?.model;
  if (usual?.ready || (named && named !== 'demo')) return;
  const trouble = usual?.problem ?? 'No provider is connected, so a scripted demo answers.';
  tui.notice([styled('yellow', trouble), ' /provider connects one.']);
}
