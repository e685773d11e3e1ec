import { randomUUID } from 'node:crypto';
import { statusOfRun, waitForOutcome } from '@coppice/client';
import { type NavigateRequest, type NavigateResponse, Outcome, required } from '@coppice/protocol';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';

export interface SummaryToggle {
  isOn: boolean;
}

export function summaryHint({ isOn }: SummaryToggle): string {
  return `summary: ${isOn ? 'on' : 'off'}`;
}

/** Moves the leaf, and waits for the summary if one is wanted. Undefined if that failed, so that nothing moved. */
export async function navigate(
  { link, notice }: TuiContext,
  wanted: Partial<NavigateRequest>,
): Promise<NavigateResponse | undefined> {
  const request = {
    ...wanted,
    ...(wanted.summarize && { runId: randomUUID(), environment: link.environment }),
  };
  const response = await link.call(({ tree }) => tree.navigate(request));
  const { run, session } = response;
  const status = run && (await waitForOutcome(link, statusOfRun(run, required(session, 'the session'))));
  if (!status || status.outcome === Outcome.COMPLETED) return response;
  notice(styled('yellow', "The summary wasn't written, so the conversation stays where it was."));
  return undefined;
}
