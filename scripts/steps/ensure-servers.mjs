/** Finds or installs Postgres, NATS and Redis, or exits with the command that would. */
export async function ensureServers() {
  const { tsImport } = await import('tsx/esm/api');
  const servers = await tsImport('@coppice/servers', import.meta.url);
  await servers.ensureServers({ onProgress: console.error }).catch((error) => {
    console.error(error.message);
    process.exit(1);
  });
}
