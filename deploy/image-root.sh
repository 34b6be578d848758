#!/usr/bin/env bash
# image-root.sh BINARY DIRECTORY [LICENCES]: lays out the image's files, for the Dockerfile and `cargo xtask image`.
# LICENCES is a file with those of the binary's crates.
set -euo pipefail
binary=$1 root=$2 licences=${3:-}
umask 022

# Not the machine's bundle, which may hold private roots.
roots=/usr/share/ca-certificates/mozilla
zones=/usr/share/zoneinfo
[[ -d $roots && -d $zones ]] || { echo "$0: install Debian's packages ca-certificates and tzdata" >&2; exit 1; }

install -D -m 755 "$binary" "$root/usr/local/bin/drey"
# The command of the Java operator's chart.
ln -s usr/local/bin/drey "$root/docker-entrypoint.sh"
install -D -m 644 "$(dirname "$0")/../LICENSE" "$root/usr/share/doc/drey/LICENSE"
[[ -z $licences ]] || install -m 644 "$licences" "$root/usr/share/doc/drey/THIRD-PARTY-LICENSES"

mkdir -p "$root"/{etc/ssl/certs,opt/flink/{conf,plugins},"$zones"}
awk 1 "$roots"/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"
tar -c -C "$zones" --exclude ./posix --exclude ./right --exclude ./localtime . | tar -x -C "$root$zones"
echo 'flink:x:9999:9999::/opt/flink:/nonexistent' >"$root/etc/passwd"
echo 'flink:x:9999:' >"$root/etc/group"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"

# A release is static. Any other build takes its libraries from this machine.
for library in $(ldd "$binary" 2>/dev/null | grep -o '/[^ ]*' || true); do
  install -D -m 755 "$library" "$root$library"
done
