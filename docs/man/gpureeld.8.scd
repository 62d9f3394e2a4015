gpureeld(8)

# NAME

gpureeld - the daemon that records GPUs and applications' sessions

# SYNOPSIS

*gpureeld* [_OPTIONS_]

# DESCRIPTION

*gpureeld* samples the host's GPUs while a session asks for it, takes ranges and
marks from applications, and writes each run to a reel. When idle it has no
timer, no child and no open GPU.

As a service it is started by the first connection to *gpureeld.socket*, and runs
as the user *gpureel* with no capability, device or network. Vendors' libraries
run apart from it, in the units *gpureel-sampler-*_NAME_*@.service*, which hold
just the privileges that each needs. Started by hand, the daemon spawns the
samplers itself, and they have the same privileges as it has.

Anyone may connect. A user controls and reads only their own sessions. Root, the
daemon's own user and the *admin_group* of *gpureeld.conf*(5) may act for anyone.

Live runs outlast the daemon. After a crash, restart or upgrade, the next daemon
continues each run in its last state, with a gap. A run whose processes do not
return in 30 seconds, or that a reboot cut off, stops as interrupted.

# OPTIONS

*--socket* _PATH_
	Listen here, unless systemd passes a socket.

*--state-dir* _DIR_
	Keep the reels here. One daemon at a time can use a folder.

*--config* _FILE_
	Read the settings from this file, which must then exist.

*--check-config*
	Print the settings that would be in force, or the first error, and exit.

*--simulate* _N_
	Record _N_ simulated GPUs, at most 64, and no real ones.

*--sampler-dir* _DIR_
	Reach the samplers through the sockets _DIR_/_NAME_.sock, and spawn none.
	systemd's socket units provide those sockets. Without systemd, run
	*gpureel-sampler --listen* _DIR_ _NAME_..., from _libexec/gpureel_ under the prefix.
	Only its own user and group can connect to it.

*--host-name* _NAME_
	Use this as the host's name in reels and metrics. It is for a daemon in a
	container, whose own host name is not the machine's.

*--exit-when-idle*
	Exit a few seconds after there is no connection and no live run.

*--private* _ID_
	Serve one job of a user, and share the state folder with the daemons of their
	other jobs. The default configuration file is not read. *gpureel* passes this.

*--help*, *--version*
	Describe the options, or show the version.

# SIGNALS

*SIGHUP*
	Read the settings again. If the file is bad, the old ones stay.

*SIGTERM*, *SIGINT*
	Write what is pending and exit. Live runs are left for the next daemon.

# EXIT STATUS

0 on success, 1 on failure, 2 on bad usage, and 75 if another daemon has the
socket or the folder.

# ENVIRONMENT

*RUNTIME_DIRECTORY*
	A folder in memory, which holds the state of live runs while the state folder
	cannot be written; by default _/dev/shm_. systemd sets it to _/run/gpureeld_.

# FILES

_/etc/gpureel/gpureeld.conf_
	The settings. It need not exist.

_/run/gpureel/control.sock_
	The socket. To record in a container, bind-mount its folder.

_/run/gpureel-samplers/_
	The samplers' sockets, which only the daemon's user can reach.

_/var/lib/gpureel/_
	The reels, as _UID_/_NAME_@_RUN_.reel. Removing the package leaves them.

# SEE ALSO

*gpureel*(1), *gpureel*(3), *gpureeld.conf*(5)
