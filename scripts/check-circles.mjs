// Fails if files import each other in a circle, even through a type or a lazy `import()`. Nx checks the packages.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import ts from 'typescript';

const SOURCE = /\.(tsx?|m?js)$/;
const SKIPPED_FOLDER = /^(\..*|node_modules|dist|generated)$/;

function sourcesIn(folder) {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) return SKIPPED_FOLDER.test(entry.name) ? [] : sourcesIn(path);
    return entry.isFile() && SOURCE.test(entry.name) ? [path] : [];
  });
}

function specifierOf(node) {
  if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) return node.moduleSpecifier;
  if (ts.isImportTypeNode(node)) return node.argument.literal;
  if (ts.isCallExpression(node) && node.expression.kind === ts.SyntaxKind.ImportKeyword)
    return node.arguments[0];
}

function importsOf(path) {
  const found = [];
  function visit(node) {
    const specifier = specifierOf(node)?.text;
    if (specifier?.startsWith('.')) {
      const base = resolve(dirname(path), specifier);
      found.push(...['', '.ts', '.tsx', '/index.ts', '/index.tsx'].map((end) => base + end));
    }
    ts.forEachChild(node, visit);
  }
  visit(ts.createSourceFile(path, readFileSync(path, 'utf8'), ts.ScriptTarget.Latest));
  return found;
}

const root = resolve(process.argv[2] ?? '.');
const unvisited = new Set(sourcesIn(root).sort());

function follow(path, trail) {
  if (trail.includes(path)) {
    const circle = [...trail.slice(trail.indexOf(path)), path].map((file) => relative(root, file));
    console.error(`These files import each other in a circle: ${circle.join(' > ')}`);
    process.exitCode = 1;
  }
  if (unvisited.delete(path)) for (const next of importsOf(path)) follow(next, [...trail, path]);
}

for (const path of unvisited) follow(path, []);
