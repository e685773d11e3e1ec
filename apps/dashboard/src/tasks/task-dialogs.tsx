import { parseDueTime, TaskList } from '@coppice/client/browser';
import { showControls } from '@coppice/markup';
import { hasProblem, NewSession, ProblemCode, type Task } from '@coppice/protocol';
import { clockTime, oneLine, personalHost, taskText } from '@coppice/thread';
import { type ReactNode, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { link } from '../gateway/link';
import { queries } from '../gateway/requests';
import { useCaller } from '../gateway/sign-in';
import { DirectoryField, HostField, usePlace } from '../sessions/place-fields';
import { Check, Dialog } from '../ui/dialog';

interface TaskProps {
  readonly profile: string;
  /** As it was when the dialog opened. */
  readonly task: Task;
}

/** The list is read again after a conflict too. */
export async function changeTasks<Result>(
  profile: string,
  change: (list: TaskList) => Promise<Result>,
): Promise<Result> {
  try {
    return await change(new TaskList(link, profile));
  } finally {
    void queries.invalidateQueries({ queryKey: ['tasks', profile] });
  }
}

export function EditTaskDialog({ profile, task }: TaskProps): ReactNode {
  const firstDue = task.dueAt ? clockTime(task.dueAt) : '';
  const [text, setText] = useState(task.text);
  const [due, setDue] = useState(firstDue);
  const [newer, setNewer] = useState<Task>();
  // Only what was edited is sent, so that saving again after a conflict keeps the other change where it can.
  const save = (list: TaskList): Promise<Task> =>
    list
      .update(newer ?? task, {
        text: text === task.text ? undefined : text,
        dueAt: due === firstDue ? undefined : parseDueTime(due || 'none'),
      })
      .catch(async (error: unknown) => {
        if (hasProblem(error, ProblemCode.CONFLICT)) setNewer(await list.get(String(task.number)));
        throw error;
      });
  return (
    <Dialog
      title={`Task ${task.number}`}
      verb={newer ? 'Save anyway' : 'Save'}
      onSubmit={() => changeTasks(profile, save)}
    >
      <label>
        Text
        <textarea rows={4} value={text} onChange={({ target }) => setText(target.value)} />
      </label>
      <label>
        Due
        <input
          placeholder='As in "in 2h", 17:00 or tomorrow'
          value={due}
          onChange={({ target }) => setDue(target.value)}
        />
      </label>
      {newer && <p className="warning">It is now: {showControls(taskText(newer, new Date()))}</p>}
    </Dialog>
  );
}

export function RemoveTaskDialog({ profile, task }: TaskProps): ReactNode {
  return (
    <Dialog
      title={`Remove task ${task.number}?`}
      verb="Remove"
      isDestructive
      onSubmit={() => changeTasks(profile, (list) => list.remove(task))}
    >
      <p>{showControls(oneLine(task.text, 300))}</p>
      <p className="hint">Its sessions stay.</p>
    </Dialog>
  );
}

export function StartTaskDialog({ profile, task }: TaskProps): ReactNode {
  const { person } = useCaller();
  const place = usePlace(profile);
  const { hosts, host, cwd } = place;
  const [inWorktree, setInWorktree] = useState(false);

  async function start(list: TaskList): Promise<void> {
    const wanted = NewSession.create({
      host: personalHost(host),
      cwd: cwd.trim(),
      worktree: inWorktree ? {} : undefined,
    });
    navigate(`/sessions/${(await list.start(task, wanted)).session?.id}`);
  }

  return (
    <Dialog
      title={`Start task ${task.number}`}
      verb="Start"
      disabled={hosts?.length === 0}
      onSubmit={() => changeTasks(profile, start)}
    >
      <p className="task-text">{showControls(task.text)}</p>
      {task.writtenBy !== person && (
        <p className="warning">{showControls(task.writtenBy)} wrote this, and it will run as your prompt.</p>
      )}
      <HostField place={place} />
      <DirectoryField place={place} />
      <Check checked={inWorktree} onChange={setInWorktree}>
        Work in a git worktree, and land the changes later
      </Check>
    </Dialog>
  );
}
