// Preloaded into a test's child process and its worker threads. It records each fsync, and fails writes as a full
// disk does while the file "full" exists: those whose path matches its text as a pattern. A file opened with "r+" is
// taken to be overwritten in place, which still works.
const fs = process.getBuiltinModule('node:fs');

const { fsyncSync, openSync, writeSync } = fs;
const controlDir = process.env.DISK_CONTROL_DIR;
const syncLog = openSync(`${controlDir}/syncs`, 'a');
const paths = new Map();
const flags = new Map();

fs.openSync = (path, ...rest) => {
  const fd = openSync(path, ...rest);
  paths.set(fd, path);
  flags.set(fd, rest[0]);
  return fd;
};
fs.fsyncSync = (fd) => {
  fsyncSync(fd);
  writeSync(syncLog, `${paths.get(fd)}\n`);
};
function hasNoRoom(fd) {
  if (!fs.existsSync(`${controlDir}/full`) || flags.get(fd) === 'r+' || !fs.fstatSync(fd).isFile())
    return false;
  return new RegExp(fs.readFileSync(`${controlDir}/full`, 'utf8')).test(paths.get(fd));
}

fs.writeSync = (fd, ...rest) => {
  if (hasNoRoom(fd)) {
    throw Object.assign(new Error('ENOSPC: no space left on device, write'), { code: 'ENOSPC' });
  }
  return writeSync(fd, ...rest);
};
process.getBuiltinModule('node:module').syncBuiltinESMExports();
