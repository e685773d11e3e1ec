// Fails on an import that crosses a package's boundary, and on files or packages that import each other in a circle.
// An import of a type counts, and so does a lazy `import()`.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';

// An import would first scan all of the compiler for the names that it exports.
const ts = createRequire(import.meta.url)('typescript');

const SOURCE = /\.(tsx?|[mc]?js)$/;
const TEST = /\.(test|suite)\.ts$|(^|\/)(test-support|test)\//;
const SKIPPED_FOLDER = /^(\..*|node_modules|dist|generated)$/;

const LIBS = ['lib', 'lib:pure'];
const TESTING = 'lib:testing';
/** What a package may import, by its Nx tag. A test may also import `TESTING`. */
const ALLOWED = {
  'lib:pure': ['lib:pure'],
  lib: LIBS,
  [TESTING]: LIBS,
  service: LIBS,
  app: LIBS,
  deploy: [...LIBS, 'service'],
  harness: [...LIBS, TESTING, 'deploy', 'app'],
  workspace: [...LIBS, TESTING],
};

const root = resolve(process.argv[2] ?? '.');
const packages = [{ name: 'coppice', tag: 'workspace', folder: root }];
const sources = new Set();

/** A package is listed after those around it. */
const packageAt = (path) => packages.findLast(({ folder }) => `${path}/`.startsWith(`${folder}/`));

function fail(message) {
  console.error(message);
  process.exitCode = 1;
}

function findSources(folder) {
  if (folder !== root && existsSync(join(folder, 'package.json'))) {
    const { name, nx } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    // One without a name only sets the type of its folder's modules.
    if (name) packages.push({ name, tag: nx?.tags?.[0], folder });
  }
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory() && !SKIPPED_FOLDER.test(entry.name)) findSources(path);
    else if (entry.isFile() && SOURCE.test(entry.name)) sources.add(path);
  }
}

function specifierOf(node) {
  if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) return node.moduleSpecifier;
  if (ts.isImportTypeNode(node)) return node.argument.literal;
  if (ts.isCallExpression(node) && node.expression.kind === ts.SyntaxKind.ImportKeyword)
    return node.arguments[0];
}

function specifiersIn(path) {
  const found = [];
  function visit(node) {
    const specifier = specifierOf(node);
    if (specifier && ts.isStringLiteralLike(specifier)) found.push(specifier.text);
    ts.forEachChild(node, visit);
  }
  const options = {
    languageVersion: ts.ScriptTarget.Latest,
    jsDocParsingMode: ts.JSDocParsingMode.ParseNone,
  };
  visit(ts.createSourceFile(path, readFileSync(path, 'utf8'), options));
  return found;
}

/** What each file, and each package, imports. */
const [fileImports, packageImports] = [new Map(), new Map()];
const link = (imports, from, to) => imports.set(from, (imports.get(from) ?? new Set()).add(to));

function checkPathImport(path, specifier) {
  const base = resolve(dirname(path), specifier);
  const target = ['', '.ts', '.tsx', '/index.ts', '/index.tsx']
    .map((end) => base + end)
    .find((file) => sources.has(file));
  if (target) link(fileImports, relative(root, path), relative(root, target));
  const leavesPackage = packageAt(base) !== packageAt(path) || base.includes('/node_modules/', root.length);
  return leavesPackage && "Import another package by its name, not by its files' paths.";
}

function checkPackageImport(path, specifier) {
  const owner = packageAt(path);
  const target = packages.find(({ name }) => specifier === name || specifier.startsWith(`${name}/`));
  if (!target) return undefined;
  if (target === owner) return "Import a package's own files by their paths.";
  // The tests of a library use @coppice/testing, which may itself use that library.
  if (target.tag === TESTING && TEST.test(relative(root, path))) return undefined;
  link(packageImports, owner.name, target.name);
  const allowed = ALLOWED[owner.tag] ?? [];
  return (
    !allowed.includes(target.tag) && `A package tagged ${owner.tag} may import only: ${allowed.join(', ')}.`
  );
}

function checkCircles(what, imports) {
  const unvisited = new Set([...imports.keys()].sort());
  function follow(node, trail) {
    if (trail.includes(node)) {
      const circle = [...trail.slice(trail.indexOf(node)), node];
      fail(`These ${what} import each other in a circle: ${circle.join(' > ')}`);
    }
    if (unvisited.delete(node)) for (const next of imports.get(node)) follow(next, [...trail, node]);
  }
  for (const node of unvisited) follow(node, []);
}

findSources(root);
for (const path of sources) {
  for (const specifier of specifiersIn(path)) {
    const fault = (/^[./]/.test(specifier) ? checkPathImport : checkPackageImport)(path, specifier);
    if (fault) fail(`${relative(root, path)} imports ${specifier}. ${fault}`);
  }
}
checkCircles('files', fileImports);
checkCircles('packages', packageImports);
