import { randomUUID } from 'node:crypto';
import { UsageError } from '../../failure';
import { goalChangeNamed, goalText } from '../../goal';
import { styled } from '../../screen/screen';
import { resolvedPath, unquotedPath } from '../composer/paths';
import type { SlashCommand, TuiContext } from '../context';

export const WORK_COMMANDS: readonly SlashCommand[] = [
  { name: 'queue', argument: 'TEXT', summary: 'send it once this turn has ended', atOnce: true, run: queue },
  {
    name: 'attach',
    argument: 'PATH',
    summary: 'add a file or an image to the next prompt',
    atOnce: true,
    run: attach,
  },
  { name: 'plan', argument: '[TEXT]', summary: 'enter or leave plan mode; with text, plan that', run: plan },
  {
    name: 'goal',
    argument: '[TEXT]',
    summary: 'show or set the goal; or pause, resume or clear it',
    atOnce: true,
    run: goal,
  },
  { name: 'compact', argument: '[FOCUS]', summary: 'summarize the older context now', run: compact },
  { name: 'earlier', summary: 'show more of a long thread', atOnce: true, run: showEarlier },
];

function queue({ notice, send }: TuiContext, text: string): void {
  if (text === '') notice(styled('yellow', 'Usage: /queue TEXT'));
  else send(text);
}

function attach({ composer, current }: TuiContext, typed: string): Promise<void> {
  if (typed === '') throw new UsageError('Usage: /attach PATH');
  return composer.attach(resolvedPath(current.cwd, unquotedPath(typed).replace(/^@/, '')));
}

async function plan({ current, notice, send }: TuiContext, text: string): Promise<void> {
  const { session, upcoming } = current;
  const planning = text !== '' || !(session ? session.selection : upcoming.settings)?.planning;
  await current.configure({ planning });
  if (text !== '') return send(text);
  const said = planning
    ? 'Plan mode: the agent only looks, until you approve its plan.'
    : 'Plan mode is off.';
  notice(styled('dim', said));
}

async function goal({ link, current, notice }: TuiContext, typed: string): Promise<void> {
  const word = typed.toLowerCase();
  if (word === '' || word === 'status') return notice(goalText(current.session?.goal));
  if (word === 'set') throw new UsageError('Usage: /goal TEXT');
  const named = goalChangeNamed(word);
  if (named && !current.session?.goal) return notice(goalText(undefined));
  const change = named ?? { $case: 'text', text: typed };
  const { id: sessionId } = await current.stored();
  const { session } = await link.call(({ sessions }) => sessions.changeGoal({ sessionId, change }));
  notice(styled('dim', goalText(session?.goal)));
}

async function compact({ link, current }: TuiContext, focus: string): Promise<void> {
  if (!current.session?.leafId) throw new UsageError('There is nothing to compact yet.');
  const request = {
    sessionId: current.session.id,
    runId: randomUUID(),
    focus,
    environment: link.environment,
  };
  await current.caughtUp((await link.call(({ runs }) => runs.compactSession(request))).session);
}

async function showEarlier({ current: { live }, notice }: TuiContext): Promise<void> {
  if (live?.hasEarlier) await live.loadEarlier();
  else notice(styled('dim', 'The whole thread is shown.'));
}
