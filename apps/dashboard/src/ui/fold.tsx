import { ChevronRight } from 'lucide-react';
import { type ReactNode, useState } from 'react';

interface FoldProps {
  readonly summary: ReactNode;
  readonly className?: string;
  readonly startsOpen?: boolean;
  readonly children: ReactNode;
}

/** What it hides costs nothing until it is opened. */
export function Fold({ summary, className = '', startsOpen = false, children }: FoldProps): ReactNode {
  const [toggled, setToggled] = useState<boolean>();
  const isOpen = toggled ?? startsOpen;
  return (
    <details
      className={`fold ${className}`}
      open={isOpen}
      onToggle={({ currentTarget }) => setToggled(currentTarget.open)}
    >
      <summary>
        <ChevronRight className="chevron" />
        {summary}
      </summary>
      {isOpen && <div className="folded">{children}</div>}
    </details>
  );
}
