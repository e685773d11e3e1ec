import { parseDueTime, TaskList } from '@coppice/client/browser';
import { showControls } from '@coppice/markup';
import { type Task, TaskState } from '@coppice/protocol';
import { clockTime, isDue } from '@coppice/thread';
import { shortId } from '@coppice/thread/words';
import { useMutation } from '@tanstack/react-query';
import { Pencil, Trash2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { link } from '../gateway/link';
import { useRead } from '../gateway/requests';
import { useCanWrite } from '../gateway/sign-in';
import { useProfile } from '../sessions/profile';
import { SessionLink } from '../sessions/session-link';
import { usePageTitle } from '../state/page-title';
import { useNow } from '../state/timers';
import { BackToList, IconButton } from '../ui/buttons';
import { Check, openDialog } from '../ui/dialog';
import { attempt, Problem } from '../ui/notice';
import { changeTasks, EditTaskDialog, RemoveTaskDialog, StartTaskDialog } from './task-dialogs';

/** Agents and other clients change the list too. */
const REFRESH_MS = 3000;

export function TasksPage(): ReactNode {
  const profile = useProfile();
  const canWrite = useCanWrite();
  const [includeDone, setIncludeDone] = useState(false);
  const { data, error } = useRead(
    ['tasks', profile, includeDone],
    (signal) => new TaskList(link, profile).all({ includeDone }, signal),
    { refetchInterval: REFRESH_MS, placeholderData: (before) => before },
  );
  usePageTitle('Tasks');
  return (
    <>
      <header className="page-head">
        <BackToList />
        <div className="heading">
          <h1>Tasks</h1>
          <p>The list of the profile {profile}, which its agents share</p>
        </div>
        <Check checked={includeDone} onChange={setIncludeDone}>
          Show done
        </Check>
      </header>
      <div className="scroller" tabIndex={0} role="region" aria-label="Tasks">
        <div className="tasks">
          {canWrite && <AddTask profile={profile} />}
          <Problem error={error} />
          <ul>
            {data?.map((task) => (
              <TaskRow key={task.id} profile={profile} task={task} />
            ))}
          </ul>
          {data?.length === 0 && <p className="hint">Nothing is to do.</p>}
        </div>
      </div>
    </>
  );
}

function AddTask({ profile }: { profile: string }): ReactNode {
  const [text, setText] = useState('');
  const [due, setDue] = useState('');
  const add = useMutation({
    mutationFn: () => changeTasks(profile, (list) => list.add(text, parseDueTime(due || 'none'))),
    onSuccess: () => [setText, setDue].forEach((set) => set('')),
  });
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        if (!add.isPending) add.mutate();
      }}
    >
      <div className="choices">
        <input
          aria-label="New task"
          placeholder="What is to do?"
          required
          readOnly={add.isPending}
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        <input
          className="due"
          aria-label="Due"
          placeholder="Due, as in 17:00"
          readOnly={add.isPending}
          value={due}
          onChange={({ target }) => setDue(target.value)}
        />
        <button className="primary" aria-busy={add.isPending}>
          Add
        </button>
      </div>
      <Problem error={add.error} />
    </form>
  );
}

function TaskRow({ profile, task }: { profile: string; task: Task }): ReactNode {
  const { number, text, state, dueAt, sessionIds } = task;
  const canWrite = useCanWrite();
  const isLate = isDue(task, useNow());
  const isDone = state === TaskState.DONE;
  const props = { profile, task };
  return (
    <li data-done={isDone}>
      <input
        type="checkbox"
        aria-label={`Task ${number} is done`}
        checked={isDone}
        disabled={!canWrite}
        onChange={() =>
          attempt(
            changeTasks(profile, (list) =>
              list.update(task, { state: isDone ? TaskState.OPEN : TaskState.DONE }),
            ),
          )
        }
      />
      <div>
        <p className="text">{showControls(text)}</p>
        <p className="about">
          <span>#{number}</span>
          {state === TaskState.STARTED && <span>Started</span>}
          {dueAt && <span data-late={isLate}>{`${isLate ? 'Was due' : 'Due'} ${clockTime(dueAt)}`}</span>}
          {sessionIds.map((id) => (
            <SessionLink key={id} id={id}>
              {`Session ${shortId(id)}`}
            </SessionLink>
          ))}
        </p>
      </div>
      {canWrite && (
        <>
          {!isDone && (
            <button
              aria-label={`Start task ${number}`}
              onClick={() => openDialog(<StartTaskDialog {...props} />)}
            >
              Start
            </button>
          )}
          <IconButton
            label={`Edit task ${number}`}
            icon={Pencil}
            onClick={() => openDialog(<EditTaskDialog {...props} />)}
          />
          <IconButton
            label={`Remove task ${number}`}
            icon={Trash2}
            onClick={() => openDialog(<RemoveTaskDialog {...props} />)}
          />
        </>
      )}
    </li>
  );
}
