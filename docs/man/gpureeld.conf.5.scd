gpureeld.conf(5)

# NAME

gpureeld.conf - the settings of gpureeld

# SYNOPSIS

_/etc/gpureel/gpureeld.conf_

# DESCRIPTION

An INI file of *[*_section_*]* and _key_ *=* _value_ lines. Every setting is optional.
A comment begins with *#* or *;*. Spaces, line endings, a byte-order mark and
letter case do not matter. An unknown or repeated key is an error.

In a count, the suffixes K, M, G and T are powers of 1000; in a size, of 1024.
A duration has the units s, min, h and d.

A value that limits or removes reels must have only one reading. So *6m* and *6M*
are errors, though *1h30m* is not: write *6min* or *180d*. A size needs a unit,
which may be B, unless it is a billion bytes or more. *1.500G* is an error too.
A daemon that is starting logs such a value, and keeps the setting's default.

*gpureeld --check-config* checks the file. *systemctl reload gpureeld* applies it
without disturbing a session; if it is bad, the old settings stay.

# [ACCESS]

*admin_group* = off
	A group, by name or number, whose members may read and control every user's
	sessions, as root may.

*observer_group* = off
	A group whose members see the name, user, labels and GPUs of every live
	session, and can neither read nor control it. They may record every GPU. A member's *gpureel serve*
	can pass that on to whoever reaches its port.

*counters_group* = off
	A group whose members may record hardware counters, as administrators may.
	Counters are of the whole GPU, so they can reveal other users' work, and they
	lock other profilers out.

# [LIMITS]

Each but *keep_free* holds for each user.

*connections* = 4096
	Connections at one time. Each recording process holds one.

*sessions* = 1024
	Sessions that are recording or paused.

*mapped_memory* = 512G
	Applications' shared memory that the daemon maps. This is address space: a
	process counts about 100M, and uses only the pages that it touches.

*event_rate* = 50M
	Ranges, marks and values read in a second. The rest wait in the application,
	and what does not fit there is counted as dropped.

*disk* = 100G
	The size of all reels. Past it no run begins, and live ones have a gap until
	there is room. A locked session goes on recording its GPUs.

*runs* = 100000
	Stored runs, however small. Past it no run begins.

*keep_free* = auto
	The room that reels leave free on their file system: a size, *off*, or *auto*
	for a tenth of it and at most 4G. Below it runs have a gap until there is
	room, and nothing is removed. Beginnings and ends of runs may use half of it.

# [RETENTION]

Retention removes stopped runs, and never a live one.

*max_age* = off
	Remove runs that were last written longer ago than this.

*max_size* = off
	Remove a user's oldest runs while their reels are larger than this. Their
	latest stopped run stays.

# EXAMPLE

```
[access]
admin_group = adm

[retention]
max_age = 30d
max_size = 50G
```

# SEE ALSO

*gpureel*(1), *gpureeld*(8)
