import type { GatewayLink } from '@coppice/client';
import { describeError, type NewSession } from '@coppice/protocol';
import { previewOf } from '@coppice/thread';
import {
  Editor,
  type KeybindingsManager,
  ProcessTerminal,
  setKeybindings,
  truncateToWidth,
  TUI,
} from '@earendil-works/pi-tui';
import type { Cli } from '../cli';
import { type Line, styled } from '../screen/screen';
import { COMMANDS } from './commands/table';
import { parseEntry } from './composer/parse-entry';
import type { TuiContext } from './context';
import { Dialogs } from './layout/dialogs';
import { CurrentSession } from './session/current-session';
import { createTheme } from './theme';

export class App {
  readonly current: CurrentSession;

  constructor(
    private readonly cli: Cli,
    private readonly link: GatewayLink,
    private readonly keys: KeybindingsManager,
    upcoming: NewSession,
  ) {
    this.current = new CurrentSession(link, upcoming);
  }

  /** `opening` runs once the screen is up. */
  async run(opening: (tui: TuiContext) => Promise<void> | void): Promise<void> {
    const { cli, link, keys, current } = this;
    setKeybindings(keys);
    const theme = createTheme(cli.env);
    const screen = new TUI(new ProcessTerminal());
    const editor = new Editor(screen, { borderColor: theme.dim, selectList: theme.selectList });
    const dialogs = new Dialogs(screen, editor);
    const notices: Line[] = [];
    const ended = new AbortController();
    const tui: TuiContext = {
      get cli() {
        return { ...cli, profile: current.profile };
      },
      get rows() {
        return screen.terminal.rows;
      },
      link,
      current,
      theme,
      keys,
      composer: {
        get isEmpty() {
          return editor.getText() === '';
        },
        putBack: (...messages) =>
          editor.setText(
            [...messages.map(({ text }) => text), editor.getText()].filter(Boolean).join('\n\n'),
          ),
      },
      dialog: (create) => dialogs.show(create),
      notice: (...lines) => (notices.push(...lines), screen.requestRender()),
      redraw: () => screen.requestRender(),
      quit: () => ended.abort(),
    };
    const submit = async (text: string): Promise<void> => {
      const typed = parseEntry(text);
      if (typed.kind === 'command')
        return COMMANDS.find(({ name }) => name === typed.name)?.run(tui, typed.argument);
      const { id: sessionId } = await current.stored();
      await link.client.inputs.submitInput({ sessionId, message: { text }, environment: link.environment });
    };
    editor.onSubmit = (text) =>
      void submit(text).catch((error: unknown) => tui.notice(styled('red', describeError(error))));
    current.subscribe(tui.redraw);
    screen.addChild({
      invalidate: () => undefined,
      render: (width) =>
        [
          ...(current.view?.thread ?? []).map(({ body }) => theme.line(body ? previewOf(body) : '')),
          ...notices.flatMap((line) => theme.wrap(line, width)),
          ...dialogs.front.render(width),
          theme.line(current.cwd),
        ].map((line) => truncateToWidth(line, width)),
    });
    screen.addInputListener((data) => void (!dialogs.isOpen && keys.matches(data, 'app.exit') && tui.quit()));
    screen.start();
    try {
      const quit = new Promise((resolve) => ended.signal.addEventListener('abort', resolve));
      await Promise.all([opening(tui), quit]);
    } finally {
      screen.stop();
    }
  }
}
