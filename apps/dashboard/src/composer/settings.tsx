import { ApprovalMode, EFFORTS, type Session, type SettingsChange } from '@coppice/protocol';
import { dollars, tokens } from '@coppice/thread/words';
import type { ReactNode } from 'react';
import { link } from '../gateway/link';
import { useModels } from '../sessions/use-models';
import { openDialog, TextDialog } from '../ui/dialog';
import { attempt } from '../ui/notice';

const OTHER_MODEL = 'Another model…';
const APPROVAL_MODES = [
  [ApprovalMode.ASK, 'Ask for edits and commands'],
  [ApprovalMode.ASK_COMMAND, 'Ask for commands'],
  [ApprovalMode.AUTO, 'Never ask'],
] as const;

function configure({ id: sessionId }: Session, settings: Partial<SettingsChange>): Promise<unknown> {
  return link.call(({ sessions }) => sessions.configureSession({ sessionId, settings }));
}

export function Selectors({ session }: { session: Session }): ReactNode {
  const { model = '', effort = '' } = session.selection ?? {};
  const offered = useModels(session.profile).flatMap(({ name, ready }) => (ready ? name : []));

  function choose(name: string): void {
    if (name !== OTHER_MODEL) return attempt(configure(session, { model: name }));
    const submit = (typed: string): Promise<unknown> => configure(session, { model: typed.trim() });
    openDialog(
      <TextDialog
        title="Another model"
        label="provider/model"
        verb="Use"
        initial={model}
        onSubmit={submit}
      />,
    );
  }

  return (
    <div className="selectors">
      <select
        className="quiet"
        aria-label="Model"
        value={model}
        onChange={({ target }) => choose(target.value)}
      >
        {[...new Set([...offered, model]), OTHER_MODEL].map((name) => (
          <option key={name} value={name}>
            {name || 'Default model'}
          </option>
        ))}
      </select>
      <select
        className="quiet"
        aria-label="Effort"
        value={effort}
        onChange={({ target }) => attempt(configure(session, { effort: target.value }))}
      >
        {['', ...EFFORTS].map((name) => (
          <option key={name} value={name}>
            {name ? `Effort: ${name}` : 'Effort'}
          </option>
        ))}
      </select>
    </div>
  );
}

/** The line under the composer: how freely the agent may act, and what it has used. */
export function Meters({ session }: { session: Session }): ReactNode {
  const { contextTokens = 0, contextWindow = 0 } = session.branch ?? {};
  const costUsd = session.usage?.costUsd ?? 0;
  return (
    <div className="meters">
      <select
        className="quiet"
        aria-label="Approvals"
        value={session.approvalMode}
        onChange={({ target }) =>
          attempt(configure(session, { approvalMode: Number(target.value) as ApprovalMode }))
        }
      >
        {APPROVAL_MODES.map(([mode, label]) => (
          <option key={mode} value={mode}>
            {label}
          </option>
        ))}
      </select>
      <label>
        <input
          type="checkbox"
          checked={session.selection?.planning ?? false}
          onChange={({ target }) => attempt(configure(session, { planning: target.checked }))}
        />
        Plan first
      </label>
      <span className="used">
        {contextWindow > 0 && (
          <progress aria-label="Context used" value={contextTokens} max={contextWindow} />
        )}
        {contextTokens > 0 && (
          <span title="Tokens of context used">
            {tokens(contextTokens)}
            {contextWindow > 0 ? ` of ${tokens(contextWindow)}` : ' tokens'}
          </span>
        )}
        {costUsd > 0 && <span title="The session's cost so far">{dollars(costUsd)}</span>}
      </span>
    </div>
  );
}
