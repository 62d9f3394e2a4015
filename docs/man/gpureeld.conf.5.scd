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

A value that limits or removes reels must be unambiguous, so these are errors:

- *6m* and *6M*, which could mean minutes or months. Write *6min* or *180d*. *1h30m* is
  clear, and is accepted.
- A size under a billion bytes without a unit. Write *100G* or *100B* for *100*.
- *1.500G*, whose point could mark thousands or decimals. Write *1.5G* or *1500G*.

A daemon that is starting logs such a value, and uses the setting's default.

*gpureeld --check-config* checks the file. *systemctl reload gpureeld* applies it
without disturbing a session; if it is bad, the old settings stay.

# [ACCESS]

*admin_group* = off
	A group, by name or number, whose members may read and control every user's
	sessions, as root may.

*observer_group* = off
	A group whose members see the name, user, labels and GPUs of every live
	session, but can neither read nor control those sessions. They may also record
	every GPU. If a member runs *gpureel serve --all-users*, whoever reaches its port
	sees the same.

*counters_group* = off
	A group whose members may record hardware counters, as administrators may.
	Counters are of the whole GPU, so they can reveal other users' work, and they
	lock other profilers out.

# [LIMITS]

*keep_free* applies to all users together. Every other limit applies to each user.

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
	The size of all reels. Past it no run begins, and live runs have a gap until
	there is room. A locked session goes on recording its GPUs.

*runs* = 100000
	Stored runs, however small. Past it no run begins.

*keep_free* = auto
	The room that reels leave free on their file system: a size, *off*, or *auto*
	for a tenth of the file system but at most 4G. With less free, runs have a gap
	until there is room, and nothing is removed. The first and last frames of runs
	may use half of this reserve.

# [RETENTION]

Retention removes stopped runs, and never a live run.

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
