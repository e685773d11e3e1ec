export * from './model-contract';
