#!/bin/sh
# The image's `coppice`. Started as root, it first becomes the owner of the home. A compose file can't name
# the host's user by itself, and this way health checks and `docker compose exec` run as that user too.
set -eu

script=$(dirname "$(readlink -f "$0")")/../../bin/coppice.js

if [ "$(id -u)" = 0 ]; then
  owner=$(stat -c %u:%g "$COPPICE_HOME")
  exec setpriv --reuid "${owner%:*}" --regid "${owner#*:}" --clear-groups node "$script" "$@"
fi
exec node "$script" "$@"
