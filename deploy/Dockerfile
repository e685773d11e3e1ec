FROM node:22-bookworm-slim AS build
WORKDIR /source
COPY . .
RUN npm ci --ignore-scripts && npm run build

FROM node:22-bookworm-slim

# More Debian packages for the agent's commands, such as "python3 make g++". See docs/operate/stack.md.
ARG TOOLCHAIN_PACKAGES=""
RUN apt-get update \
  && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git procps ripgrep $TOOLCHAIN_PACKAGES \
  && rm -rf /var/lib/apt/lists/*

COPY --from=build /source/package.json /opt/coppice/
COPY --from=build /source/bin /opt/coppice/bin
COPY --from=build /source/dist /opt/coppice/dist
COPY --from=build /source/node_modules/@electric-sql/pglite /opt/coppice/node_modules/@electric-sql/pglite
COPY --from=build /source/node_modules/@vscode /opt/coppice/node_modules/@vscode
COPY deploy/docker /opt/coppice/deploy/docker

# The services may run under any uid, whatever the modes in the checkout were. So all may read the program,
# and write in HOME. Docker Desktop shows a mounted repository as another user's, which git would refuse.
# Git commits only with an identity. A repository's own, or GIT_AUTHOR_NAME and its like, come before this one.
RUN chmod -R a+rX /opt/coppice \
  && chmod a+x /opt/coppice/deploy/docker/*.sh \
  && ln -s /opt/coppice/deploy/docker/coppice.sh /usr/local/bin/coppice \
  && install -d -m 1777 /var/cache/coppice \
  && install -d -m 0700 -o node -g node /var/lib/coppice \
  && git config --system --add safe.directory '*' \
  && git config --system user.name Coppice \
  && git config --system user.email coppice@localhost

ENV HOME=/var/cache/coppice COPPICE_HOME=/var/lib/coppice COPPICE_ETC_DIR=/etc
USER node
WORKDIR /
ENTRYPOINT ["coppice"]
CMD ["serve", "--help"]
