#!/bin/bash
# Gathers what a portable build compiles against, and what it ships. It installs nothing on this
# host, and needs no root. It fills FOLDER with:
#
#   glibc/    glibc 2.28 and the headers of Linux 4.18
#   debian/   Debian 12's headers, and its static libraries for the permissively licensed ones
#   bundled/  the shared libraries that are shipped: the LGPL ones, and SQLite, which is dlopened
#   notices/  the licences of both kinds
#   image/    what the container image has besides gpureel: Debian 12's glibc, and BusyBox
set -euo pipefail

if (($# != 2)); then
    echo "Usage: $0 x86_64|aarch64 FOLDER" >&2
    exit 2
fi
arch=$1
folder=$(realpath -m "$2")
work=$folder/work

STATIC_PACKAGES=(libinih-dev libjansson-dev libmsgpack-dev libncurses-dev libsqlite3-dev libzstd-dev)
HEADER_PACKAGES=(libsystemd-dev libze-dev:amd64 opencl-c-headers:all)
# The packages that hold the notices of the two lists above.
NOTICE_PACKAGES=(libinih1 libjansson4 libmsgpackc2 libsqlite3-0 libtinfo6 libzstd1
    libze-dev:amd64 opencl-c-headers:all)
IMAGE_PACKAGES=(busybox gcc-12-base libc6 libgcc-s1 ncurses-base)
# Newer releases of libsystemd no longer support Linux 4.18. For aarch64 it comes from Debian 11,
# whose libraries need glibc 2.30.
case $arch in
x86_64)
    debian_arch=amd64 platform=linux-64
    CONDA_LIBRARIES=(libsystemd0=257.13 libcap=2.78)
    DEBIAN_11_LIBRARIES=()
    ;;
aarch64)
    debian_arch=arm64 platform=linux-aarch64
    CONDA_LIBRARIES=()
    DEBIAN_11_LIBRARIES=(libsystemd0 libgcrypt20 libgpg-error0 liblz4-1 liblzma5 libzstd1)
    ;;
esac

glibc=$folder/glibc
compiler=("$arch-linux-gnu-gcc" "--sysroot=$glibc" "-B$glibc/usr/lib64" "-L$glibc/usr/lib64" -nostdinc
    -isystem "$("$arch-linux-gnu-gcc" -print-file-name=include)" -isystem "$glibc/usr/include")

# Runs a command, and shows its output only if it fails.
quietly() {
    "$@" &>"$work/log" || { cat "$work/log" >&2 && return 1; }
}

# apt-get with lists of its own.
own_apt() {
    quietly apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- \
        -o "Dir::State::Lists=$work/lists" -o Dir::State::status=/dev/null \
        -o "Dir::Cache=$work/cache" -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)" \
        -o "APT::Architecture=$debian_arch" -o APT::Architectures::=amd64 "$@"
}

# use_debian SUITE: from the mirror that this host uses.
use_debian() {
    local mirror
    # shellcheck disable=SC2016 # apt expands it
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [[ $mirror ]] || { echo "apt knows no Debian mirror; run apt-get update, on Debian" >&2 && exit 1; }
    printf 'deb %s %s main\n' "$mirror" "$1" >"$work/sources.list"
    printf 'deb-src %s bookworm main\n' "$mirror" >>"$work/sources.list"
    own_apt update --error-on=any
}

# unpack FOLDER PACKAGE...
unpack() {
    local package
    mkdir -p "$1" && own_apt download "${@:2}"
    for package in ./*.deb; do
        dpkg-deb --extract "$package" "$1"
        # shellcheck disable=SC2016 # dpkg-deb expands it
        dpkg-deb --show --showformat '${Package}: Debian source package ${source:Package} ${source:Version}\n' \
            "$package" >>"$1.origins"
        rm "$package"
    done
}

# take_notices FOLDER: of all packages that were unpacked there.
take_notices() {
    local name origin
    while IFS=: read -r name origin; do
        { echo "From the$origin." && echo && cat "$1/usr/share/doc/$name/copyright"; } \
            >>"$folder/notices/$name.txt"
    done <"$1.origins"
}

# bundle FOLDER SONAME...: those libraries of the folder, and all that they need but glibc.
bundle() {
    local name file needed
    for name in "${@:2}"; do
        [[ ! -e $glibc/lib64/$name ]] || continue
        file=$(find "$1" -name "$name" -print -quit)
        [[ $file ]] || { echo "$1 lacks $name" >&2 && exit 1; }
        install -m 644 "$file" "$folder/bundled/$name"
        mapfile -t needed < <(readelf -d "$file" | grep -oP '\(NEEDED\).*\[\K[^]]+')
        bundle "$1" "${needed[@]}"
    done
}

gather_conda() {
    local record name
    quietly micromamba create --yes --no-deps --override-channels --channel conda-forge \
        --platform "$platform" --prefix "$work/conda" \
        "sysroot_$platform=2.28" "kernel-headers_$platform=4.18" "${CONDA_LIBRARIES[@]}"
    mv "$work/conda/$arch-conda-linux-gnu/sysroot" "$glibc"
    ((${#CONDA_LIBRARIES[@]} == 0)) || bundle "$work/conda/lib" libsystemd.so.0
    for name in "${CONDA_LIBRARIES[@]%=*}"; do
        record=$(echo "$work/conda/conda-meta/$name"-[0-9]*.json)
        { echo "From the conda-forge package $(basename "$record" .json)." && echo &&
            find "$(grep -oP '"extracted_package_dir": "\K[^"]+' "$record")/info" \
                -path '*/licenses/*' -type f -exec cat {} +; } >"$folder/notices/$name.txt"
    done
}

gather_debian() {
    if ((${#DEBIAN_11_LIBRARIES[@]})); then
        use_debian bullseye
        unpack "$work/bullseye" "${DEBIAN_11_LIBRARIES[@]}"
        bundle "$work/bullseye" libsystemd.so.0
        take_notices "$work/bullseye"
    fi
    use_debian bookworm
    unpack "$work/debian" "${STATIC_PACKAGES[@]}" "${HEADER_PACKAGES[@]}"
    unpack "$work/documents" "${NOTICE_PACKAGES[@]}"
    take_notices "$work/documents"
    mv "$work/debian" "$folder/debian"
    find "$folder/debian" -name '*.so' -delete
    ln -s ../../../../bundled/libsystemd.so.0 "$folder/debian/usr/lib/$arch-linux-gnu/libsystemd.so"
}

# The packages' notices stay in their /usr/share/doc.
gather_image() {
    unpack "$work/image" "${IMAGE_PACKAGES[@]}"
    mv "$work/image.origins" "$work/image/usr/share/doc/origins.txt"
    mv "$work/image" "$folder/image"
    rm -r "$folder"/image/usr/{lib/*/gconv,share/man}
}

# Debian's shared SQLite needs a newer glibc, and conda-forge's may need ICU.
link_sqlite() {
    "${compiler[@]}" -shared -s -o "$folder/bundled/libsqlite3.so.0" \
        -Wl,-Bsymbolic,-z,defs,-soname,libsqlite3.so.0,--whole-archive \
        "$folder/debian/usr/lib/$arch-linux-gnu/libsqlite3.a" -Wl,--no-whole-archive -lm -ldl -lpthread
}

# Every packaged libmicrohttpd needs GnuTLS, which `gpureel serve` does not use.
build_microhttpd() {
    own_apt source libmicrohttpd
    cd libmicrohttpd-*/
    quietly ./configure --host "$arch-linux-gnu" --prefix /usr --libdir "/usr/lib/$arch-linux-gnu" \
        --disable-{static,https,curl,doc,examples,bauth,dauth,postprocessor,httpupgrade} \
        --disable-{dependency-tracking,thread-names} CC="${compiler[*]}" \
        CFLAGS='-O2 -fstack-protector-strong'
    quietly make -j "$(nproc)" install-strip DESTDIR="$folder/debian"
    bundle "$folder/debian" libmicrohttpd.so.12
    { echo "From the Debian source package $(basename ../libmicrohttpd_*.dsc .dsc), built without TLS." &&
        echo && cat debian/copyright; } >"$folder/notices/libmicrohttpd.txt"
}

rm -rf "$folder"
mkdir -p "$work"/{lists/partial,cache} "$folder"/{bundled,notices}
cd "$work"
gather_conda
gather_debian
gather_image
link_sqlite
build_microhttpd
cp /usr/share/common-licenses/{Apache-2.0,GPL-2,LGPL-2.1} "$folder/notices"
rm -rf "$work"
