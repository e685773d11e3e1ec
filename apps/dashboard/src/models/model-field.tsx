import {
  findModels,
  isFullModelName,
  modelNamed,
  modelNote,
  modelSummary,
  NO_MODEL_MATCHES,
  PRICE_UNIT,
} from '@coppice/client/browser';
import { showControls } from '@coppice/markup';
import { ModelChoice } from '@coppice/protocol';
import { type FetchQueryOptions, keepPreviousData, useQuery } from '@tanstack/react-query';
import { type KeyboardEvent, type ReactNode, useEffect, useId, useRef, useState } from 'react';
import { link } from '../gateway/link';
import { queries } from '../gateway/requests';
import { useDebouncedText } from '../state/timers';
import { Problem } from '../ui/notice';

export interface ModelSearchState {
  readonly text: string;
  readonly setText: (text: string) => void;
  readonly models: readonly ModelChoice[];
  /** The last choice, if what was typed could name a model that isn't listed. */
  readonly unlisted: ModelChoice | undefined;
  /** The models are still those of earlier words. */
  readonly isStale: boolean;
  readonly error: Error | null;
  readonly selected: ModelChoice | undefined;
  readonly select: (name: string) => void;
  /** The selection once the search has answered, so that Enter can be pressed before it does. */
  readonly chosen: () => Promise<ModelChoice>;
}

/** A search of the models, with one of its results selected. */
export function useModelSearch(profile: string, inUse?: string, initialWords = ''): ModelSearchState {
  const [text, setText] = useState(initialWords);
  const [picked, setPicked] = useState<string>();
  const typedWords = text.trim();
  const debouncedWords = useDebouncedText(typedWords);
  const searchFor = (words: string): FetchQueryOptions<Found> => ({
    queryKey: ['models', profile, inUse, words],
    queryFn: async ({ signal }) => ({
      words,
      models: await findModels(link, { profile, words, inUse }, signal),
    }),
  });
  const { data, error } = useQuery({ ...searchFor(debouncedWords), placeholderData: keepPreviousData });

  return {
    text,
    setText: (typed) => {
      setText(typed);
      setPicked(undefined);
    },
    models: data?.models ?? [],
    unlisted: data && unlistedOf(data, inUse),
    isStale: !error && data?.words !== typedWords,
    error,
    selected: data && selectedOf(data, picked, inUse),
    select: setPicked,
    chosen: async () => {
      const model = selectedOf(await queries.ensureQueryData(searchFor(typedWords)), picked, inUse);
      if (!model) throw new Error('Choose a model: search for other words, or type one as provider/model.');
      return model;
    },
  };
}

interface Found {
  readonly words: string;
  readonly models: readonly ModelChoice[];
}

/** A session can use a model that no list has, and it stays selected until something is typed. */
function unlistedOf({ words, models }: Found, inUse = ''): ModelChoice | undefined {
  const name = words || inUse;
  return isFullModelName(name) && !modelNamed(models, name)
    ? ModelChoice.create({ name, ready: true })
    : undefined;
}

function selectedOf(found: Found, picked = '', inUse = ''): ModelChoice | undefined {
  const { words, models } = found;
  const unlisted = unlistedOf(found, inUse);
  const all = unlisted ? [...models, unlisted] : models;
  const usual = words
    ? modelNamed(models, words)
    : (modelNamed(all, inUse) ?? all.find(({ isDefault }) => isDefault));
  return modelNamed(all, picked) ?? usual ?? all[0];
}

/** One letter matches over a thousand models. */
const MAX_ROWS = 200;
const STEPS: Partial<Record<string, number>> = { ArrowUp: -1, ArrowDown: 1, PageUp: -6, PageDown: 6 };

interface ModelFieldProps {
  readonly search: ModelSearchState;
  readonly autoFocus?: boolean;
  /** Unset: a click selects the model. */
  readonly onClick?: (name: string) => void;
}

/** A search box over a list of models. The arrow keys select one, and Enter submits the form around it. */
export function ModelField({ search, autoFocus, onClick = search.select }: ModelFieldProps): ReactNode {
  const { models, unlisted, selected, isStale } = search;
  const listId = useId();
  const list = useRef<HTMLUListElement>(null);
  const rows = [
    ...models.filter(({ name }, index) => index < MAX_ROWS || name === selected?.name),
    ...(unlisted ? [unlisted] : []),
  ];
  const selectedIndex = rows.findIndex(({ name }) => name === selected?.name);
  useEffect(() => {
    list.current?.children[selectedIndex]?.scrollIntoView({ block: 'nearest' });
  }, [selectedIndex, models]);

  function move(event: KeyboardEvent): void {
    const step = STEPS[event.key];
    if (!step || event.nativeEvent.isComposing) return;
    event.preventDefault();
    const next = rows[Math.max(Math.min(selectedIndex + step, rows.length - 1), 0)];
    if (next) search.select(next.name);
  }

  return (
    <div className="model-field">
      <label>
        Model
        <input
          role="combobox"
          aria-autocomplete="list"
          aria-expanded
          aria-controls={listId}
          aria-activedescendant={selected && `${listId}-${selectedIndex}`}
          placeholder="Search all providers, or type provider/model"
          autoFocus={autoFocus}
          autoComplete="off"
          autoCapitalize="off"
          spellCheck={false}
          value={search.text}
          onChange={({ target }) => search.setText(target.value)}
          onKeyDown={move}
        />
      </label>
      <ul
        ref={list}
        id={listId}
        role="listbox"
        aria-label="Matches"
        tabIndex={-1}
        // The search box keeps the focus, and so the keys.
        onMouseDown={(event) => event.preventDefault()}
      >
        {rows.map((model, index) => (
          <li
            key={model.name}
            id={`${listId}-${index}`}
            role="option"
            aria-selected={index === selectedIndex}
            className={model.ready ? undefined : 'not-ready'}
            onClick={() => onClick(model.name)}
          >
            <span>{showControls(model.name)}</span>
            <span className="hint">{model === unlisted ? 'not listed' : modelSummary(model)}</span>
          </li>
        ))}
      </ul>
      <Problem error={search.error} />
      <p className="hint" role="status">
        {isStale ? 'Looking…' : showControls(statusOf(search))}
      </p>
    </div>
  );
}

function statusOf({ models, selected, error }: ModelSearchState): string {
  if (error) return '';
  if (!selected) return NO_MODEL_MATCHES;
  const notes = [
    models.length > MAX_ROWS && `These are the first ${MAX_ROWS} of ${models.length} matches.`,
    modelNote(selected) || (models.some(({ prices }) => prices) && PRICE_UNIT),
  ];
  return notes.filter(Boolean).join(' ');
}
