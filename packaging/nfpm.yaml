# packaging/build fills the directory that this is read in.
name: warren
arch: ${GOARCH}
version: ${VERSION}
release: ${RELEASE}
section: net
priority: optional
maintainer: The Warren project <warrenmq@users.noreply.github.com>
homepage: https://github.com/warrenmq/warren
license: LicenseRef-Warren
description: |
  AMQP 0-9-1 broker that replicates its disk and fails over
  One daemon does the jobs of RabbitMQ, Pacemaker and DRBD. One node serves
  clients on a floating address, and confirms a message only once every node
  that is in sync has it on disk.
depends: [systemd]
umask: 0o022

contents:
  - {src: bin/, dst: /usr/bin/}
  - {src: man/agentctl.1.gz, dst: /usr/share/man/man1/agentctl.1.gz, type: doc, packager: rpm}
  - {src: man/warrend.1.gz, dst: /usr/share/man/man1/warrend.1.gz, type: doc, packager: rpm}
  - {src: man/, dst: /usr/share/man/man1/, packager: deb}
  - {src: doc/, dst: /usr/share/doc/warren/}
  - {dst: /usr/share/doc/warren, type: dir}
  - {dst: /etc/warren, type: dir}
  - {src: packaging/warren.toml, dst: /etc/warren/warren.toml, type: config|noreplace}
  - {src: systemd/warrend.service, dst: /lib/systemd/system/warrend.service, packager: deb}
  - {src: systemd/warrend.service, dst: /usr/lib/systemd/system/warrend.service, packager: rpm}
  - {src: systemd/warren.sysusers, dst: /usr/lib/sysusers.d/warren.conf}
  - {dst: /usr/share/warren, type: dir}
  - {src: systemd/drop-ins/, dst: /usr/share/warren/}
  - {src: packaging/haproxy.cfg, dst: /usr/share/warren/haproxy.cfg}
  - {src: packaging/grafana-dashboard.json, dst: /usr/share/warren/grafana-dashboard.json}
  - {src: packaging/prometheus-alerts.yml, dst: /usr/share/warren/prometheus-alerts.yml}
  - {src: packaging/completions/bash, dst: /usr/share/bash-completion/completions/agentctl}
  - {src: agentctl, dst: /usr/share/bash-completion/completions/warrend, type: symlink}
  - {src: packaging/completions/zsh, dst: /usr/share/zsh/vendor-completions/_warren, packager: deb}
  - {src: packaging/completions/zsh, dst: /usr/share/zsh/site-functions/_warren, packager: rpm}
  - {src: packaging/completions/fish, dst: /usr/share/fish/vendor_conf.d/warren.fish}
  - {src: packaging/lintian-overrides, dst: /usr/share/lintian/overrides/warren, packager: deb}

scripts:
  postinstall: packaging/scripts/postinstall
  preremove: packaging/scripts/preremove
  postremove: packaging/scripts/postremove

rpm:
  group: System/Daemons
  buildhost: warren
