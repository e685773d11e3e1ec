import type { SessionView } from '@coppice/client/browser';
import { showControls } from '@coppice/markup';
import { type Input, Queue as QueueKind } from '@coppice/protocol';
import { oneLine } from '@coppice/thread';
import { plural } from '@coppice/thread/words';
import type { ReactNode } from 'react';
import { link } from '../gateway/link';
import { useCanWrite } from '../gateway/sign-in';
import { useCell } from '../state/cell';
import { attempt } from '../ui/notice';
import { continueWork } from './control-run';
import { beginEdit, editOf, QueueEditor } from './queue-editor';

const PREVIEW_CHARACTERS = 300;

export function Queue({ view: { session, queue } }: { view: SessionView }): ReactNode {
  const edit = useCell(editOf(session.id));
  const canWrite = useCanWrite();
  if (queue.length === 0 && !edit) return null;

  return (
    <section className="queue" aria-label="Queue">
      {session.queuesHeld && queue.length > 0 && (
        <p className="held">
          <span>Held until you send or continue.</span>
          {canWrite && <button onClick={() => continueWork(session.id)}>Continue</button>}
        </p>
      )}
      <ul>
        {queue.map((input) => (
          <WaitingItem key={input.id} input={input} canChange={canWrite} canEdit={!edit} />
        ))}
      </ul>
      {edit && (
        <QueueEditor
          sessionId={session.id}
          edit={edit}
          current={queue.find(({ id }) => id === edit.submissionId)}
        />
      )}
    </section>
  );
}

function WaitingItem({
  input,
  canChange,
  canEdit,
}: {
  input: Input;
  canChange: boolean;
  canEdit: boolean;
}): ReactNode {
  const { sessionId, id: submissionId, revision, message } = input;
  const request = { sessionId, submissionId, revision };
  const isSteering = input.queue === QueueKind.STEERING;
  const files = message?.attachments.length ?? 0;
  return (
    <li>
      <span className="kind">{isSteering ? 'Steering' : 'Follow-up'}</span>
      <span className="clipped">{showControls(oneLine(message?.text ?? '', PREVIEW_CHARACTERS))}</span>
      {files > 0 && <span className="when">{plural(files, 'file')}</span>}
      {canChange && (
        <span className="actions">
          {!isSteering && (
            <button
              className="quiet"
              onClick={() => attempt(link.call(({ inputs }) => inputs.steerInput(request)))}
            >
              Steer
            </button>
          )}
          <button className="quiet" disabled={!canEdit} onClick={() => beginEdit(input)}>
            Edit
          </button>
          <button
            className="quiet"
            onClick={() => attempt(link.call(({ inputs }) => inputs.cancelInput(request)))}
          >
            Delete
          </button>
        </span>
      )}
    </li>
  );
}
