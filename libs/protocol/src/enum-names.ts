type Enum = Record<string, number>;

const toName = (key: string): string => key.toLowerCase().replaceAll('_', '-');

/** How people, JSON output and the database spell a value: `ASK_COMMAND` is `ask-command`. */
export function enumName<E extends Enum>(values: E, value: E[keyof E]): string {
  return toName(Object.keys(values).find((key) => values[key] === value) ?? 'UNSPECIFIED');
}

export function enumValue<E extends Enum>(values: E, name: string): E[keyof E] | undefined {
  const key = Object.keys(values).find((candidate) => toName(candidate) === name.toLowerCase());
  return key === undefined || key === 'UNSPECIFIED' ? undefined : (values[key] as E[keyof E]);
}

export function enumNames(values: Enum): string[] {
  return Object.keys(values)
    .filter((key) => key !== 'UNSPECIFIED')
    .map(toName);
}
