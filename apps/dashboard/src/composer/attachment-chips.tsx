import { showControls } from '@coppice/markup';
import type { Attachment } from '@coppice/protocol';
import { Paperclip, X } from 'lucide-react';
import type { ReactNode } from 'react';
import { IconButton } from '../ui/buttons';

interface ChipsProps {
  readonly attachments: readonly Attachment[];
  readonly onRemove: (attachment: Attachment) => void;
}

export function AttachmentChips({ attachments, onRemove }: ChipsProps): ReactNode {
  if (attachments.length === 0) return null;
  return (
    <div className="attachments">
      {attachments.map((attachment, index) => (
        <span key={index} className="chip">
          <Paperclip /> <span className="clipped">{showControls(attachment.name)}</span>
          <IconButton label={`Remove ${attachment.name}`} icon={X} onClick={() => onRemove(attachment)} />
        </span>
      ))}
    </div>
  );
}
