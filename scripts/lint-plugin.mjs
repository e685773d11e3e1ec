// Coppice's own lint rules. oxlint.config.mjs says where each holds.

export const ASK_THE_HOST =
  "A project's files and programs belong to the workspace host. Ask it: see WorkspaceService.";

/** The parts of the gateway's client that act on sessions. */
const SESSION_APIS =
  '/^(sessions|inputs|runs|tree|rewinds|changes|worktrees|watch|search|jobs|exports|blobs|predictions)$/';

/** A rule that reports every node that one of the selectors matches. */
function forbid(selectors, message) {
  return {
    create: (context) =>
      Object.fromEntries(
        selectors.map((selector) => [selector, (node) => context.report({ node, message })]),
      ),
  };
}

export default {
  meta: { name: 'coppice' },
  rules: {
    'hash-private': forbid(
      [':matches(ClassBody > *, TSParameterProperty)[accessibility="private"]:not([kind="constructor"])'],
      'Write a private member as #name.',
    ),
    'no-raw-session-calls': forbid(
      [
        `:matches([callee.property.name='call'], [callee.name='PagedList']) > :function > ObjectPattern > Property[key.name=${SESSION_APIS}]`,
        `MemberExpression[property.name=${SESSION_APIS}]:matches([object.name='client'], [object.property.name='client'])`,
      ],
      'Apps act on sessions through @coppice/client. Add a method to SessionHandle.',
    ),
    // `no-restricted-imports` sees neither of these ways to load a module.
    'no-late-machine-imports': forbid(
      [
        'ImportExpression[source.value=/^((node:)?(fs|child_process)|@coppice.workspace)($|[^-])/]',
        "MemberExpression[property.name='getBuiltinModule']",
      ],
      ASK_THE_HOST,
    ),
    'every-test-runs': forbid(
      ['MemberExpression[object.name=/^(test|it|describe)$/][property.name=/^(only|skip|todo)$/]'],
      'Every test runs.',
    ),
  },
};
