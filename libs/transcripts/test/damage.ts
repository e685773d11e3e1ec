import fc from 'fast-check';
import { FULL_SAMPLES } from './full-samples';

/** As they are written in a file, since some have no form as a value. */
const ODD_NUMBERS = [
  ...['0', '-0', '-1', '1.5', '99', '4294967296', '9007199254740991', '9007199254740993'],
  ...['18446744073709551615', '8640000000000001', '1e308', '1e999', '-1e999', '"NaN"'],
];
const ODD_VALUES = [
  ...ODD_NUMBERS,
  ...['null', 'true', '[]', '[null]', '[[]]', '[{}]', '{}', '{"type":null}', '{"$":"type"}'],
  ...['""', '" "', '"-Infinity"', '"-1"', '"/"', '"../.."', '"C:\\\\work"', '"UNRECOGNIZED"'],
  ...['"2026-13-45T99:00:00Z"', '"1969-12-31"', '"9999-12-30"', '"+275760-09-13T00:00:00Z"', '"yesterday"'],
  ...['"\\ud800"', '"a\\udc00b"', '"\\u0000"', '"/a\\u0000b"', '"\\u001b[2J\\n"'],
  ...['"__proto__"', '"constructor"', '{"__proto__":{"type":"message"}}', '{"toString":1,"valueOf":1}'],
  JSON.stringify(`/${'long😀'.repeat(4000)}`),
  `${'['.repeat(245)}${']'.repeat(245)}`,
];
const ODD_KEYS = ['__proto__', 'constructor', 'toJSON', '$', '$case', '', '\0'];
const ID_KEYS = ['id', 'uuid'];
const LINK_KEYS = /^(id|uuid|parent.*|logicalParentUuid|headUuid|refers|.*Id|.*_id)$/;

/** Stands for JSON that goes in the line as it is written. */
const marked = (json: string): string => `raw:${Buffer.from(json).toString('hex')}`;
const unmarked = (line: string): string =>
  line.replace(/"raw:(\w+)"/, (_, hex) => Buffer.from(hex, 'hex').toString());

/** Each line is in Latin-1, so that a character is a byte. */
type Damage = (lines: string[], dice: Dice) => void;

interface Dice {
  below(bound: number): number;
  pick<Item>(items: readonly Item[]): Item;
}

const DAMAGES: Record<string, Damage> = {
  flipBit: onLine((line, dice) => {
    const at = dice.below(line.length);
    return (
      line.slice(0, at) + String.fromCharCode(line.charCodeAt(at) ^ (1 << dice.below(8))) + line.slice(at + 1)
    );
  }),
  insertBytes: onLine((line, dice) => {
    const at = dice.below(line.length);
    return line.slice(0, at) + dice.pick(['\0', '\xff', '\xed\xa0\x80', '\r', '\n']) + line.slice(at);
  }),
  cutLine: onLine((line, dice) => line.slice(0, dice.below(line.length))),
  cutFile: (lines, dice) => void lines.splice(1 + dice.below(lines.length)),
  dropLine: (lines, dice) => void lines.splice(dice.below(lines.length), 1),
  doubleLine: (lines, dice) => void lines.splice(1 + dice.below(lines.length), 0, dice.pick(lines) ?? ''),
  swapLines: (lines, dice) => {
    const [one, other] = [dice.below(lines.length), dice.below(lines.length)];
    [lines[one], lines[other]] = [lines[other] ?? '', lines[one] ?? ''];
  },
  dropField: onField((holder, key) => void delete holder[key]),
  renameField: onField((holder, key, dice) => {
    Object.defineProperty(holder, dice.pick(ODD_KEYS), {
      value: holder[key],
      enumerable: true,
      configurable: true,
      writable: true,
    });
  }),
  replaceValue: onField((holder, key, dice) => void (holder[key] = marked(dice.pick(ODD_VALUES)))),
  replaceNumber: onField(
    (holder, key, dice) => void (holder[key] = marked(dice.pick(ODD_NUMBERS))),
    ({ holder, key }) => typeof holder[key] === 'number',
  ),
  /** To itself, to a later record, which can close a cycle, or to none. */
  relink: onField(
    (holder, key, dice, lines) => {
      const ids = lines.flatMap((line) => ID_KEYS.flatMap((name) => parsed(line)?.[name] ?? []));
      holder[key] = dice.pick([...ids, 'nowhere']);
    },
    ({ key }) => LINK_KEYS.test(key),
  ),
};

function onLine(change: (line: string, dice: Dice) => string): Damage {
  return (lines, dice) => {
    const at = dice.below(lines.length);
    lines[at] = change(lines[at] ?? '', dice);
  };
}

function onField(change, isWanted = (_field) => true): Damage {
  return (lines, dice) => {
    const records = lines.map(parsed);
    const fields = records.flatMap((record, at) => fieldsIn(record).map((field) => ({ ...field, at })));
    const field = dice.pick(fields.filter(isWanted));
    if (!field) return;
    change(field.holder, field.key, dice, lines);
    lines[field.at] = Buffer.from(unmarked(JSON.stringify(records[field.at]))).toString('latin1');
  };
}

function parsed(line: string) {
  try {
    return JSON.parse(Buffer.from(line, 'latin1').toString());
  } catch {
    return undefined;
  }
}

function fieldsIn(holder, depth = 0) {
  if (typeof holder !== 'object' || holder === null || depth > 10) return [];
  return Object.keys(holder).flatMap((key) => [{ holder, key }, ...fieldsIn(holder[key], depth + 1)]);
}

/** Odd values reach the most code, so they come most often. */
const NAMES = [
  ...Object.keys(DAMAGES),
  ...Array(10).fill('replaceValue'),
  ...Array(3).fill(['replaceNumber', 'relink']).flat(),
];

export interface DamagedFile {
  /** The sample, and what was done to it. */
  readonly story: string;
  readonly bytes: Buffer;
}

/** Samples of every dialect in turn, each damaged in up to eight ways. A seed always gives the same files. */
export function* damagedFiles(seed: number, count: number): Generator<DamagedFile> {
  const samples = Object.entries(FULL_SAMPLES);
  for (let index = 0; index < count; index++) {
    const rolls = fc.sample(fc.noBias(fc.nat()), { seed: seed * 1_000_003 + index, numRuns: 50 });
    const below = (bound: number): number => rolls.pop() % Math.max(bound, 1);
    const dice: Dice = { below, pick: (items) => items[below(items.length)] };
    const [sample, file] = samples[index % samples.length];
    // Else each would be a later version of one session.
    const ownFile = file.replaceAll(/(?<=-session|-thread)"/g, `-${seed}-${index}"`);
    const lines = Buffer.from(ownFile).toString('latin1').split('\n');
    const names = Array.from({ length: 1 + below(8) }, () => dice.pick(NAMES));
    for (const name of names) DAMAGES[name](lines, dice);
    yield {
      story: `${index} (${sample}: ${names.join(', ')})`,
      bytes: Buffer.from(lines.join('\n'), 'latin1'),
    };
  }
}

/** `DAMAGED_FILES` and `DAMAGE_SEED` ask for a longer run, or another. */
export function damageSettings(usualCount: number): { seed: number; count: number } {
  const { DAMAGE_SEED = 1, DAMAGED_FILES = usualCount } = process.env;
  return { seed: Number(DAMAGE_SEED), count: Number(DAMAGED_FILES) };
}
