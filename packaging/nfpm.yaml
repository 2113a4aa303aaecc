# The Debian package. `make dist` sets the variables.
name: moonbase
arch: ${ARCH}
version: ${VERSION}
section: database
maintainer: ${MAINTAINER}
description: |-
  Redis-compatible server that is programmed in Lua
  Scripts run on every core and undo their writes on error, and a Lua file
  dropped into a folder becomes a command.
depends: [adduser]
scripts:
  postinstall: packaging/postinst
  preremove: packaging/prerm
contents:
  - src: dist/moonbase-${VERSION}-linux-${ARCH}/moonbase
    dst: /usr/bin/moonbase
    expand: true
    file_info: {mode: 0755}
  - src: packaging/moonbase.service
    dst: /usr/lib/systemd/system/moonbase.service
    file_info: {mode: 0644}
  - src: packaging/moonbase.conf
    dst: /etc/moonbase/moonbase.conf
    type: config|noreplace
    file_info: {mode: 0640}
  - dst: /etc/moonbase/modules
    type: dir
    file_info: {mode: 0755}
  - src: docs/*.md
    dst: /usr/share/doc/moonbase/
    file_info: {mode: 0644}
