/** The two ways that the built product runs. */
export const MODES = ['embedded', 'stack'] as const;
const ALL_MODES = ['in-process', ...MODES] as const;
export type Mode = (typeof ALL_MODES)[number];

/** For a suite that holds in every mode but, to keep the run short, takes one: `TEST_MODE`, or else in process. */
export const ANY_MODE: Mode = modeNamed(process.env['TEST_MODE'] ?? 'in-process');
/** The same, for a suite that kills the services or needs the built product. */
export const EITHER_MODE: (typeof MODES)[number] = ANY_MODE === 'in-process' ? 'embedded' : ANY_MODE;

function modeNamed(name: string): Mode {
  const mode = ALL_MODES.find((known) => known === name);
  if (!mode) throw new Error(`TEST_MODE is "${name}", and must be one of ${ALL_MODES.join(', ')}.`);
  return mode;
}
