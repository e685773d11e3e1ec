import { PassThrough } from 'node:stream';
import { type Line, Screen } from '../../screen/screen';

/** Stands in for stdout and stderr, so that code shared with the other commands can't write across the frame. */
export class NoticeScreen extends Screen {
  constructor(private readonly notice: (line: Line) => void) {
    const nowhere = new PassThrough().resume();
    super(nowhere, nowhere, {});
  }

  override print(line: Line): void {
    this.notice(line);
  }

  override note(line: Line): void {
    this.notice(line);
  }
}
