import { type AttemptsOptions, promptOf, type SessionLocation, startAttempts } from '@coppice/client/browser';
import { showControls } from '@coppice/markup';
import { LIMITS, required, type Session } from '@coppice/protocol';
import { Plus, X } from 'lucide-react';
import { type ReactNode, useRef, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { AttachmentChips } from '../composer/attachments';
import { changeDraft, clearDraft, draftOf } from '../composer/draft';
import { link } from '../gateway/link';
import { ModelField, useModelSearch } from '../models/model-field';
import { useCell } from '../state/cell';
import { IconButton } from '../ui/buttons';
import { Check, Dialog } from '../ui/dialog';
import { attempt, notify } from '../ui/notice';

const USUAL_COUNT = 3;

interface Choices {
  readonly count: string;
  readonly check: string;
  readonly models: string[];
  readonly unattended: boolean;
}

interface AttemptsForm {
  /** The prompt is a draft, so it outlasts the dialog and a reload. */
  readonly draftId: string;
  readonly choices: Choices;
  readonly choose: (changes: Partial<Choices>) => void;
  /** Starts them, and shows them side by side. */
  readonly submit: (start: AttemptsOptions['start'], location: SessionLocation) => Promise<void>;
}

export function useAttemptsForm(draftId: string): AttemptsForm {
  const [choices, setChoices] = useState<Choices>({
    count: String(USUAL_COUNT),
    check: '',
    models: [],
    unattended: false,
  });
  return {
    draftId,
    choices,
    choose: (changes) => setChoices((earlier) => ({ ...earlier, ...changes })),
    async submit(start, location) {
      const draft = draftOf(draftId).get();
      const message = { ...draft, text: await promptOf(link, location, draft.text, { warn: notify }) };
      const [first] = await startAttempts(link, { ...choices, count: Number(choices.count), start, message });
      clearDraft(draftId);
      navigate(`/sessions/${required(first?.session, 'the first attempt').id}/attempts`);
    },
  };
}

export function AttemptsDialog({ session }: { session: Session }): ReactNode {
  const form = useAttemptsForm(session.id);
  const submit = (): Promise<void> => form.submit({ $case: 'sourceId', sourceId: session.id }, session);
  return (
    <Dialog title="Start attempts" verb="Start" onSubmit={submit}>
      <p>Each is a fork of this session in a worktree of its own. You compare them, and land one.</p>
      <AttemptFields form={form} profile={session.profile} usualModel="this session's model" />
    </Dialog>
  );
}

export function AttemptFields(props: { form: AttemptsForm; profile: string; usualModel: string }): ReactNode {
  const { draftId, choices, choose } = props.form;
  const { count, check, models, unattended } = choices;
  const { text, attachments } = useCell(draftOf(draftId));
  const [isAdding, setAdding] = useState(false);
  const addButton = useRef<HTMLButtonElement>(null);

  function add(model: string): void {
    const all = [...new Set([...models, model])];
    choose({ models: all, count: String(Math.max(Number(count), all.length)) });
    setAdding(false);
    addButton.current?.focus();
  }

  return (
    <>
      <label>
        Prompt
        <textarea
          required={attachments.length === 0}
          rows={4}
          value={text}
          onChange={({ target }) => changeDraft(draftId, () => ({ text: target.value }))}
        />
      </label>
      <AttachmentChips
        attachments={attachments}
        onRemove={(gone) =>
          changeDraft(draftId, () => ({ attachments: attachments.filter((kept) => kept !== gone) }))
        }
      />
      <div className="field-pair">
        <label>
          Number
          <input
            required
            type="number"
            min={Math.max(models.length, 1)}
            max={LIMITS.attempts}
            value={count}
            onChange={({ target }) => choose({ count: target.value })}
          />
        </label>
        <label>
          Check to run in each (optional)
          <input
            placeholder="npm test"
            autoCapitalize="off"
            spellCheck={false}
            value={check}
            onChange={({ target }) => choose({ check: target.value })}
          />
        </label>
      </div>
      <div className="attempt-models">
        {models.map((model) => (
          <span key={model} className="chip">
            <span className="clipped">{showControls(model)}</span>
            <IconButton
              label={`Remove ${showControls(model)}`}
              icon={X}
              onClick={() => choose({ models: models.filter((kept) => kept !== model) })}
            />
          </span>
        ))}
        <button ref={addButton} type="button" aria-expanded={isAdding} onClick={() => setAdding(!isAdding)}>
          <Plus /> Add a model
        </button>
        <span className="hint">
          {models.length > 0 ? 'They take these in turn.' : `All use ${props.usualModel}.`}
        </span>
      </div>
      {isAdding && <ModelAdder profile={props.profile} onAdd={add} />}
      <Check checked={unattended} onChange={(isOn) => choose({ unattended: isOn })}>
        Unattended: deny what would ask, and wait out an outage
      </Check>
    </>
  );
}

function ModelAdder({ profile, onAdd }: { profile: string; onAdd: (model: string) => void }): ReactNode {
  const search = useModelSearch(profile);
  return (
    <div
      onKeyDown={(event) => {
        if (event.key !== 'Enter' || event.nativeEvent.isComposing) return;
        // Enter would start the attempts.
        event.preventDefault();
        attempt(search.chosen().then(({ name }) => onAdd(name)));
      }}
    >
      <ModelField search={search} autoFocus onClick={onAdd} />
    </div>
  );
}
