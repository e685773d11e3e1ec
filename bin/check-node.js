// An old Node has to be able to parse this file, so it uses no recent syntax.
const [major, minor] = process.versions.node.split('.').map(Number);
const isSupported = major > 22 || (major === 22 && minor >= 13) || (major === 20 && minor >= 19);

if (!isSupported) {
  console.error(
    `Coppice needs Node 20 (from 20.19) or Node 22.13 or later, and this is Node ${process.versions.node}. Get a newer one from https://nodejs.org.`,
  );
  process.exit(1);
}
