import { showControls } from '@coppice/markup';
import type { Attachment } from '@coppice/protocol';
import { size } from '@coppice/thread/words';
import { FileText } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import { download, readBlob } from '../gateway/files';
import { attempt } from '../ui/notice';

/** No SVG: opened in a tab, it would be a document of this origin. */
const PICTURE_TYPES = new Set(['image/png', 'image/jpeg', 'image/gif', 'image/webp']);

export function Attachments({
  sessionId,
  attachments,
}: {
  sessionId: string;
  attachments: readonly Attachment[];
}): ReactNode {
  if (attachments.length === 0) return null;
  return (
    <div className="attachments">
      {attachments.map((attachment, index) => {
        const View = PICTURE_TYPES.has(attachment.mediaType) ? Picture : FileChip;
        return <View key={index} sessionId={sessionId} attachment={attachment} />;
      })}
    </div>
  );
}

interface AttachmentProps {
  readonly sessionId: string;
  readonly attachment: Attachment;
}

function FileChip({ sessionId, attachment: { name, blob } }: AttachmentProps): ReactNode {
  return (
    <button className="chip" onClick={() => attempt(download(name, readBlob(sessionId, blob?.sha256 ?? '')))}>
      <FileText /> <span className="clipped">{showControls(name)}</span>
      <span className="when">{size(blob?.sizeBytes ?? 0)}</span>
    </button>
  );
}

/** One at a time: a browser delays WebSockets that are opened together. */
let lastRead: Promise<unknown> = Promise.resolve();

function Picture({ sessionId, attachment }: AttachmentProps): ReactNode {
  const { name, mediaType, blob } = attachment;
  const sha256 = blob?.sha256 ?? '';
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    let isWanted = true;
    let made = '';
    lastRead = lastRead
      .then(async () => {
        const file = isWanted && (await readBlob(sessionId, sha256, mediaType));
        if (file && isWanted) setUrl((made = URL.createObjectURL(file)));
      })
      // The chip stays, and a click on it says what is wrong.
      .catch(() => undefined);
    return () => {
      isWanted = false;
      URL.revokeObjectURL(made);
    };
  }, [sessionId, sha256, mediaType]);
  if (!url) return <FileChip sessionId={sessionId} attachment={attachment} />;
  return (
    <a href={url} target="_blank">
      <img src={url} alt={name || 'An image'} onError={() => setUrl(undefined)} />
    </a>
  );
}
