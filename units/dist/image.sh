#!/bin/bash
# Packs the portable tree and a small root file system as an OCI image archive of one layer.
set -euo pipefail
umask 022

if (($# != 5)); then
    echo "Usage: $0 x86_64|aarch64 VERSION BASE_FOLDER STAGE_FOLDER OUTPUT_FILE" >&2
    exit 2
fi
[[ $1 == x86_64 ]] && architecture=amd64 || architecture=arm64
version=$2
base=$(realpath "$3")
stage=$(realpath "$4")
output=$(realpath -m "$5")

# BusyBox has more, as in `busybox vi`. tar is for `kubectl cp`.
COMMANDS=(cat chmod chown env grep kill ls mkdir ps rm sh sleep stat tar test)
MEDIA=application/vnd.oci.image

# describe FILE MEDIA_TYPE: makes the file a blob, and prints the members of its descriptor.
describe() {
    local digest size
    digest=$(sha256sum "$1" | cut -d ' ' -f 1)
    size=$(stat -c %s "$1")
    mv "$1" "blobs/sha256/$digest"
    printf '"mediaType": "%s", "digest": "sha256:%s", "size": %d' "$2" "$digest" "$size"
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p blobs/sha256 root/{dev,etc/gpureel,proc,root,run,sys,tmp,var/lib/gpureel}
cp -a "$base/." "$stage/opt" root
chmod 1777 root/tmp
for command in "${COMMANDS[@]}"; do
    ln -s busybox "root/bin/$command"
done

# The DaemonSet names these users by number. systemd gives out none of these numbers on a host.
for user in root:0 gpureel:60840 gpureel-sampler:60841 gpureel-serve:60842; do
    echo "${user%:*}:x:${user#*:}:${user#*:}::/root:/bin/sh" >>root/etc/passwd
    echo "${user%:*}:x:${user#*:}:" >>root/etc/group
done

tar -cf layer -C root --owner=0 --group=0 --numeric-owner --sort=name .
cat >config <<EOF
{"architecture": "$architecture", "os": "linux",
 "config": {"Entrypoint": ["gpureel"], "Env": ["PATH=/opt/gpureel/bin:/usr/bin:/bin"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum layer | cut -d ' ' -f 1)"]}}
EOF
gzip -n layer
config=$(describe config $MEDIA.config.v1+json)
layer=$(describe layer.gz $MEDIA.layer.v1.tar+gzip)
cat >manifest <<EOF
{"schemaVersion": 2, "mediaType": "$MEDIA.manifest.v1+json", "config": {$config}, "layers": [{$layer}]}
EOF
manifest=$(describe manifest $MEDIA.manifest.v1+json)
cat >index.json <<EOF
{"schemaVersion": 2, "manifests": [{$manifest, "annotations": {
 "org.opencontainers.image.ref.name": "localhost/gpureel:$version",
 "io.containerd.image.name": "localhost/gpureel:$version"}}]}
EOF
echo '{"imageLayoutVersion": "1.0.0"}' >oci-layout
tar -cf "$output" --owner=0 --group=0 --sort=name oci-layout index.json blobs
echo "$output"
