/** A value as `config set` would take it back. */
export function valueText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** A line for each setting, under the key that `config get` and `config set` take. */
export function settingLines(value: unknown, key = ''): string[] {
  if (value === undefined) return [];
  const isMap = typeof value === 'object' && value !== null && !Array.isArray(value);
  if (!isMap || Object.keys(value).length === 0) return [`${key}: ${valueText(value)}`];
  return Object.entries(value).flatMap(([name, inner]) => settingLines(inner, key ? `${key}.${name}` : name));
}
