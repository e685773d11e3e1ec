import { isBuiltin } from 'node:module';

/** A turn by command calls little or nothing of these. The price is that their exports can't be listed. */
const LOADED_ON_USE = new Set([
  'child_process',
  'dns',
  'fs',
  'readline',
  'readline/promises',
  'util',
  'zlib',
]);

function standInFor(name) {
  const builtin = `process.getBuiltinModule(${JSON.stringify(name)})`;
  if (!LOADED_ON_USE.has(name)) return `module.exports = ${builtin};`;
  // As a prototype, since the bundler copies a module's own properties and keeps its prototype.
  return `module.exports = Object.create(
    new Proxy({}, { get: (_, key) => (key === '__esModule' ? undefined : ${builtin}[key]) }),
  );`;
}

/** An `import` of one of Node's modules loads all that its getters would load later. This loads only what is used. */
export const lazyBuiltins = {
  name: 'lazy builtins',
  setup(bundler) {
    // An `import()` is lazy already, and would find only a default export in a stand-in.
    bundler.onResolve({ filter: /^[a-z_:/\d]+$/ }, ({ path, kind }) =>
      isBuiltin(path) && kind !== 'dynamic-import'
        ? { path: path.replace(/^node:/, ''), namespace: 'builtin' }
        : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({ contents: standInFor(path) }));
  },
};
