# Packs a finished portable build; see build.sh. The scripts do what those in ../debian do.
%global __os_install_post %{nil}
%global debug_package %{nil}
%global _build_id_links none
%global _binary_payload w9.gzdio

Name: gpureel
Version: %{gpureel_version}
Release: 1
Summary: Tape recorder for every GPU on a host
License: MIT AND BSD-3-Clause AND BSL-1.0 AND LGPL-2.1-or-later
# The bundled libraries must neither be asked of the system nor be offered to it.
AutoReqProv: no
Requires: glibc >= %{glibc_version}, systemd, /usr/bin/kill
Requires(post): systemd
Provides: libgpureel.so.1()(64bit)

%description
A service samples NVIDIA, AMD and Intel GPUs, applications add ranges and marks,
and a control tool says what each phase of a job did and what it cost.

This package holds the service, the control tool, the library with its header,
the Python package, and the manual.

%install
DESTDIR=%{buildroot} cmake --install %{build_folder} --prefix /usr --strip
cd %{buildroot}
install -Dm 644 usr/share/gpureel/gpureeld.conf -t etc/gpureel
find usr/share/man -type f -exec gzip -9n {} +

# On these systems pkg-config does not look in /usr/lib, and each Python has a folder of its own.
mkdir usr/share/pkgconfig
sed 's|${pcfiledir}|/usr/lib/pkgconfig|' usr/lib/pkgconfig/gpureel.pc >usr/share/pkgconfig/gpureel.pc
for minor in $(seq 8 15); do
    mkdir -p usr/lib/python3.$minor/site-packages
    ln -s ../../python3/dist-packages/gpureel usr/lib/python3.$minor/site-packages
done

%post
/sbin/ldconfig
systemd-sysusers gpureel.conf
[ "$1" != 1 ] || systemctl --quiet --no-reload enable gpureeld.socket

# An earlier release may have taken a spelling that this one does not.
gpureeld --check-config >/dev/null || :

# Only the service restarts: the socket stays open, and the new daemon continues the live runs.
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    ! systemctl --quiet is-enabled gpureeld.socket || systemctl start gpureeld.socket || :
    systemctl try-restart gpureeld.service gpureel-serve.service || :
fi

%preun
# Left behind, it would still be imported, as an empty package.
rm -rf /usr/lib/python3/dist-packages/gpureel/__pycache__ /usr/lib/gpureel/python/__pycache__
if [ "$1" = 0 ]; then
    systemctl --quiet --no-reload disable gpureeld.socket gpureel-serve.service gpureel-host.service || :
    [ ! -d /run/systemd/system ] ||
        systemctl stop gpureel-host.service gpureel-serve.service gpureeld.socket gpureeld.service || :
fi

%postun
/sbin/ldconfig
# While a socket is there, gpureel does not turn to a private daemon. The reels and the users stay.
if [ "$1" = 0 ]; then
    rm -f /run/gpureel/control.sock
    [ ! -d /run/systemd/system ] || systemctl daemon-reload || :
fi

%files
%dir /etc/gpureel
%config(noreplace) /etc/gpureel/gpureeld.conf
/usr/bin/*
/usr/include/*
/usr/lib/*gpureel*
/usr/lib/cmake/gpureel
/usr/lib/pkgconfig/*
/usr/lib/python3
/usr/lib/python3.*/site-packages/gpureel
/usr/lib/systemd/system/*
/usr/lib/sysusers.d/*
/usr/libexec/gpureel
/usr/share/bash-completion/completions/*
/usr/share/doc/gpureel
/usr/share/gpureel
/usr/share/man/man*/*
/usr/share/pkgconfig/*
