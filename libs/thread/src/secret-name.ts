/** Whether the name of a variable, a header or a query's parameter suggests that its value is a secret. */
export function looksSecret(name: string): boolean {
  return /key|token|secret|pass|auth|credential|cookie|(^|_)(pat|dsn)$/i.test(name);
}
