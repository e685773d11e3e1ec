import { proAccount } from '@coppice/bus';
import { predictionJob } from '@coppice/jobs';
import { loadProfile, proLogins } from '@coppice/profile';
import {
  derivedId,
  hasProblem,
  Prediction,
  PredictionMode,
  type PredictionOrder,
  PredictionOutcome,
  PredictionServiceDefinition,
  ProblemCode,
  toProblem,
} from '@coppice/protocol';
import { borrowedId } from '@coppice/runtime';
import { restsAt } from '@coppice/thread';
import { permittedProfile } from '../auth/authorize';
import type { Call } from '../gateway';
import { acceptsEnvironment, withCallerEnvironment } from '../sessions/environment';
import { readSession } from '../sessions/prepare';
import { publicApi } from './bind-public';

const PRO_ACCOUNT_TIMEOUT_MS = 3000;
const SKIPPED = Prediction.create({ outcome: PredictionOutcome.SKIPPED });

export const predictionApi = publicApi(PredictionServiceDefinition, {
  async predict(call, request) {
    const { sessionId, knownProblems } = request;
    const { profile, leafId, activeRun } = await readSession(call, sessionId);
    const settings = (await loadProfile(call.home, profile)).config.composer.predictions;
    if (settings.mode === PredictionMode.OFF || activeRun) return { prediction: SKIPPED, leafId };

    const predict = (): Promise<Prediction> => order(call, { sessionId, leafId }, JSON.stringify(settings));
    const prediction = await withCallerEnvironment(
      call,
      request,
      predict,
      borrowedId(sessionId, 'prediction'),
    );
    const isKnown = prediction.problem && knownProblems.includes(prediction.problem.code);
    // The predictor gives up on a session that moves on, but only the store can say for certain that it hasn't.
    const isShown = !isKnown && restsAt(await readSession(call, sessionId), leafId);
    return { prediction: isShown ? prediction : SKIPPED, leafId };
  },

  async getPredictionSettings(call, { profile: named, environment: env }) {
    const name = permittedProfile(call.caller, named);
    const profile = await loadProfile(call.home, name);
    const { mode, model } = profile.config.composer.predictions;
    const hasProAccount = acceptsEnvironment(call, env)
      ? (await proLogins({ profile, env })).length > 0
      : (await call.bus.ask(proAccount, { profile: name }, PRO_ACCOUNT_TIMEOUT_MS))?.hasProAccount;
    return { mode, models: model, hasProAccount };
  },
});

/** A missing predictor is reported as an outcome. Clients would retry an error, as they do for a lost gateway. */
async function order(call: Call, wanted: PredictionOrder, settings: string): Promise<Prediction> {
  const key = derivedId(wanted.sessionId, String(wanted.leafId), settings);
  try {
    return await call.jobs.share(predictionJob, wanted, key, call.signal);
  } catch (error) {
    if (!hasProblem(error, ProblemCode.UNAVAILABLE)) throw error;
    return Prediction.create({ outcome: PredictionOutcome.UNAVAILABLE, problem: toProblem(error) });
  }
}
