export * from './caller';
export * from './codec';
export * from './enum-names';
export * from './generated';
export * from './limits';
export * from './problem';
export * from './problem-status';
export * from './version';
