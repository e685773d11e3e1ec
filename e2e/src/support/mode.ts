export const MODES = ['embedded', 'stack'] as const;
export type Mode = (typeof MODES)[number];

/** For a suite that holds in both modes but, to keep the run short, takes one: `TEST_MODE`, or else embedded. */
export const EITHER_MODE: Mode = modeNamed(process.env['TEST_MODE'] ?? 'embedded');

function modeNamed(name: string): Mode {
  const mode = MODES.find((known) => known === name);
  if (!mode) throw new Error(`TEST_MODE is "${name}", and must be ${MODES.join(' or ')}.`);
  return mode;
}
