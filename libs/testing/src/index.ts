export * from './model';
export * from './cluster';
export * from './servers';
