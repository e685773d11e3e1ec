export * from './filter';
export * from './layout';
export * from './preview';
