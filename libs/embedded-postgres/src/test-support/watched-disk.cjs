// Preloaded into a test's child process and its worker threads. It records each fsync, and fails writes as a full
// disk does while the file "full" exists.
const fs = process.getBuiltinModule('node:fs');

const { fsyncSync, openSync, writeSync } = fs;
const controlDir = process.env.DISK_CONTROL_DIR;
const syncLog = openSync(`${controlDir}/syncs`, 'a');
const paths = new Map();

fs.openSync = (path, ...rest) => {
  const fd = openSync(path, ...rest);
  paths.set(fd, path);
  return fd;
};
fs.fsyncSync = (fd) => {
  fsyncSync(fd);
  writeSync(syncLog, `${paths.get(fd)}\n`);
};
fs.writeSync = (fd, ...rest) => {
  if (fd > 2 && fs.existsSync(`${controlDir}/full`)) {
    throw Object.assign(new Error('ENOSPC: no space left on device, write'), { code: 'ENOSPC' });
  }
  return writeSync(fd, ...rest);
};
process.getBuiltinModule('node:module').syncBuiltinESMExports();
