import { listCommands } from '@coppice/client/browser';
import { showControls } from '@coppice/markup';
import type { Command, Session } from '@coppice/protocol';
import type { ReactNode } from 'react';
import { link } from '../gateway/link';
import { useRead } from '../gateway/reads';

const MAX_OFFERED = 8;

/** The prompt files and skills whose names begin as the text does. */
export function useMatchingCommands(session: Session, text: string): Command[] {
  const typed = /^\/([^\s/]*)$/.exec(text)?.[1]?.toLowerCase();
  const { data = [] } = useRead(
    ['commands', session.profile, session.cwd],
    () => listCommands(link, session),
    {
      enabled: typed !== undefined,
    },
  );
  return typed === undefined ? [] : data.filter(({ name }) => name.startsWith(typed)).slice(0, MAX_OFFERED);
}

export const completionOf = ({ name }: Command): string => `/${name} `;

export function CommandList(props: { commands: Command[]; onChoose: (text: string) => void }): ReactNode {
  if (props.commands.length === 0) return null;
  return (
    <ul className="commands" aria-label="Prompt files and skills">
      {props.commands.map((command) => (
        <li key={command.name}>
          <button type="button" className="quiet" onClick={() => props.onChoose(completionOf(command))}>
            <code>{showControls(completionOf(command) + command.argumentHint)}</code>
            <span className="clipped">{showControls(command.problem || command.description)}</span>
          </button>
        </li>
      ))}
    </ul>
  );
}
