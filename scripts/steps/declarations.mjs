import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { root } from './root.mjs';

// An import would first scan all of the compiler for the names that it exports.
const ts = createRequire(import.meta.url)('typescript');

const SURFACE = join(root, 'apps/sdk/src/surface.ts');
const PROTOCOL = join(root, 'libs/protocol/src/generated/coppice/v1');

const parse = (path) =>
  ts.createSourceFile(path, readFileSync(path, 'utf8'), ts.ScriptTarget.Latest, true).statements;

function* namedTypes(node) {
  if (ts.isTypeReferenceNode(node)) yield node.typeName.getText();
  const children = [];
  node.forEachChild((child) => void children.push(child));
  for (const child of children) yield* namedTypes(child);
}

/** A message's interface without its codec, or an enum's type with its values. */
function protocolDeclarations(name, files) {
  const heading = new RegExp(`^export (interface|type) ${name} `, 'm');
  const file = files.find(({ text }) => heading.test(text));
  if (!file) return [];
  file.statements ??= parse(file.path);
  const type = file.statements.find((node) => node.name?.text === name && !ts.isModuleDeclaration(node));
  const values = file.statements.find((node) => node.declarationList?.declarations[0].name.text === name);
  return ts.isInterfaceDeclaration(type) ? [type] : [values, type];
}

/** The SDK's types as one file that imports nothing. Only syntax is read: a type checker would take seconds. */
export function sdkDeclarations() {
  const files = readdirSync(PROTOCOL)
    .map((name) => join(PROTOCOL, name))
    .map((path) => ({ path, text: readFileSync(path, 'utf8') }));
  const statements = parse(SURFACE).filter((node) => !ts.isImportDeclaration(node));
  const known = new Set(statements.map((node) => node.name.text));
  // The list grows as it is read.
  for (const statement of statements) {
    for (const name of namedTypes(statement)) {
      if (!known.has(name)) statements.push(...protocolDeclarations(name, files));
      known.add(name);
    }
  }
  const source = statements.map((node) => node.getFullText()).join('');
  return ts.transpileDeclaration(source, { compilerOptions: { newLine: ts.NewLineKind.LineFeed } })
    .outputText;
}
