/** Every service of a working Coppice, as the roll call names it. */
export const ALL_SERVICES = [
  'gateway',
  'session-store',
  'turn-runner',
  'workspace-host',
  'compactor',
  'predictor',
  'gc',
] as const;
