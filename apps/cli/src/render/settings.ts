import type { Selection } from '@coppice/protocol';

export function modelText(selection: Selection | undefined): string {
  return [selection?.model || 'the default', selection?.effort].filter(Boolean).join(':');
}

export function toolsText(selection: Pick<Selection, 'tools'> | undefined): string {
  return selection?.tools ? selection.tools.names.join(', ') || 'none' : 'all';
}
