import { stripVTControlCharacters } from 'node:util';
import { visibleWidth } from '@earendil-works/pi-tui';
import { clip } from '../theme';

/** A prediction and its hint on one row. The prediction gives way first, until it would be the shorter. */
export function ghostText(prediction: string, acceptKey: string, width: number): string {
  const hint = ` · ${acceptKey} to accept`;
  const room = width - visibleWidth(hint);
  const keepsHint = visibleWidth(prediction) <= room || room >= visibleWidth(hint);
  return stripVTControlCharacters(keepsHint ? clip(prediction, room) + hint : clip(prediction, width));
}
