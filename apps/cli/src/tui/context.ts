import type { GatewayLink } from '@coppice/client';
import type { UserMessage } from '@coppice/protocol';
import type { Component, KeybindingsManager } from '@earendil-works/pi-tui';
import type { Cli } from '../cli';
import type { Line } from '../screen/screen';
import type { CurrentSession } from './session/current-session';
import type { Theme } from './theme';

/** What a slash command, or any other part of the terminal UI, is given. */
export interface TuiContext {
  /** Its profile is the current session's, and its screen's notes become notices. */
  readonly cli: Cli;
  readonly link: GatewayLink;
  readonly current: CurrentSession;
  readonly composer: DraftAccess;
  readonly theme: Theme;
  readonly keys: KeybindingsManager;
  /** The terminal's height. */
  readonly rows: number;
  /** Shows a component where the editor was, and gives it every key, until it calls `close`. */
  readonly dialog: <Result>(create: (close: CloseDialog<Result>) => Component) => Promise<Result>;
  /** Adds lines to the transcript, for this terminal only. They are made printable, and wrapped. */
  readonly notice: (...lines: Line[]) => void;
  /** For a change that no key caused, such as a page that has loaded. */
  readonly redraw: () => void;
  readonly quit: () => void;
}

/** `passedKey` goes to whatever has the editor's place next. */
export type CloseDialog<Result> = (result: Result, passedKey?: string) => void;

export interface DraftAccess {
  readonly isEmpty: boolean;
  /** Puts messages before the draft, with blank lines between. */
  putBack(...messages: readonly UserMessage[]): void;
}

export interface SlashCommand {
  /** Without the slash. */
  readonly name: string;
  /** As in `[PATH]`. */
  readonly argument?: string;
  readonly summary: string;
  /** It runs while the session is busy, where the others wait for the turn to end. */
  readonly atOnce?: boolean;
  /** If it throws, the error is shown and the command's text returns to the composer. */
  readonly run: (tui: TuiContext, argument: string) => Promise<void> | void;
}
