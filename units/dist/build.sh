#!/bin/bash
# Builds one relocatable tree for glibc 2.28, packs it five ways, and prints the packages' paths.
# A WORK_FOLDER that was used before saves time. Its path must have no space.
set -euo pipefail
umask 022

if (($# != 3)); then
    echo "Usage: $0 x86_64|aarch64 WORK_FOLDER OUTPUT_FOLDER" >&2
    exit 2
fi
here=$(dirname "$(readlink -f "$0")")
arch=$1
work=$(realpath -m "$2")
output=$(realpath -m "$3")
build=$work/build
mkdir -p "$work" "$output"

if ! cmp -s "$here/sysroot.sh" "$work/sysroot/made-by"; then
    "$here/sysroot.sh" "$arch" "$work/sysroot"
    cp "$here/sysroot.sh" "$work/sysroot/made-by"
fi
env -u CFLAGS -u LDFLAGS cmake -G Ninja -S "$here/../.." -B "$build" --log-level=WARNING \
    --toolchain "$here/toolchain.cmake" -DCMAKE_BUILD_TYPE=Release \
    "-DDIST_ARCH=$arch" "-DDIST_SYSROOT=$work/sysroot" >/dev/null
cmake --build "$build" --parallel "$(nproc)" -- --quiet >&2
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")

rm -rf "$work/stage"
DESTDIR=$work/stage cmake --install "$build" --prefix /opt/gpureel --strip >/dev/null
tarball=$output/gpureel-$version-linux-$arch.tar.gz
tar -czf "$tarball" -C "$work/stage/opt" --owner=0 --group=0 --sort=name gpureel
echo "$tarball"
"$here/image.sh" "$arch" "$version" "$work/sysroot/image" "$work/stage" \
    "$output/gpureel-$version-linux-$arch.oci.tar"

# The wheel's tag names the newest glibc that any file needs. On aarch64 that is Debian 11's.
[[ $arch == x86_64 ]] && glibc=2.28 || glibc=2.31
/usr/bin/python3 -B "$here/wheel_backend.py" "$build" "manylinux_${glibc/./_}_$arch" "$output"
"$here/../debian/build.sh" "$build" "$output" "$arch" "$glibc"

rpmbuild --quiet -bb --target "$arch" "$here/gpureel.spec" --define "_topdir $work/rpm" \
    --define "_dbpath $work/rpm/db" --define "build_folder $build" \
    --define "gpureel_version $version" --define "glibc_version $glibc" >/dev/null
mv "$work/rpm/RPMS/$arch/gpureel-$version-1.$arch.rpm" "$output"
echo "$output/gpureel-$version-1.$arch.rpm"
