gpureel(1)

# NAME

gpureel - record what the GPUs do, and what it costs, in each phase of a job

# SYNOPSIS

*gpureel* [_OPTIONS_] _VERB_ ...

# DESCRIPTION

*gpureel* controls the sessions that *gpureeld*(8) records, and reads them back.

A session is a named recording that is recording, paused or stopped. Each use
of a name is a run, and each run is one _.reel_ file. A _NAME_ is 1 to 128
letters, digits and *.\_-+:*, starts with a letter or digit, and does not end in
_.reel_. Names belong to a user.

A _REF_ names what to read. It is _NAME_ for the latest run, _NAME_*@*_RUN_ for one
run, _NAME_*@all* for every run, or the path of a reel, which must contain a slash
or end in _.reel_. The path of a folder stands for the reels in it, such as those
of one job on many hosts. Reading a path needs no daemon.

With *--from* and no _REF_, *report*, *explain* and *export* read the history of the
whole host, which the unit *gpureel-host.service* records. An administrator gets
all of it. Any other user gets only the GPUs and times that their own processes
used.

A _TIME_ has the units ns, us, ms, s, m (or min), h and d, as in *1m30s*.

# VERBS

## Recording

*run* [*--session* _NAME_] [*--trace* _LIST_] [*-o* _FILE_] [*--quiet*] *--* _COMMAND_...
	Record a command, and print a summary on standard error. The command starts
	once sampling is live. Without *--session*, the session gets an unused name
	that is made from the command's name.

	*-o* also copies the reel to _FILE_. Given _FOLDER_*/*, it writes one file for each
	host there. Ranks that share a run with *--join* may all name the same file or
	folder.

	*run* exits within a second of its command, and leaves out the summary if that
	is not ready by then. With *-o* or *--json* it waits for the result. *--quiet*
	always leaves the summary out.

	*--trace* loads adapters into an unchanged program. *cuda*, *hip*, *level-zero* and
	*opencl* record kernels and copies, and *calls* adds those runtimes' API calls.
	*python* samples Python's stacks, and makes ranges for PyTorch's phases. *nvtx*,
	*itt* and, on a host with an AMD GPU, *roctx* record the program's annotations as
	ranges; these three are on unless the list has *none*. *doctor* lists the
	adapters of this build.

	*--include-kernels* _LIST_ traces only the kernels whose names contain one of the
	comma-separated texts. *--exclude-kernels* _LIST_ leaves such kernels out.

*explain* [_OPTIONS_] *--* _COMMAND_...
	Record a command as *run* does, and then tell on standard error why it was no
	faster. It takes the options of *run*, and adds all that helps a diagnosis on
	this host: Python's stacks, kernel tracing for a part of the time, and the
	counter set *light*.

*serve* [*--listen* _ADDR_:_PORT_] [*--interval* _TIME_] [*--dcgm*] [*--all-users*] [*--counters*] [*--counter-set* _SET_]
	Serve the GPUs' metrics to Prometheus, by default at
	_http://127.0.0.1:9840/metrics_. The unit *gpureel-serve.service* runs this verb.
	*--dcgm* adds the series of dcgm-exporter, and *--counters* and *--counter-set* add
	hardware counters.

	Anyone who can reach the port sees the names of your own sessions. With
	*--all-users* they see every session that you may see, and each pod's use of
	the GPUs.

*start* _NAME_ [*--locked*] [*--until-pid* _PID_] [*--whole-host*]
	Start a session that records until it is stopped, or until process _PID_
	exits. Only an administrator can start, pause, change, stop or remove a
	*--locked* session; its owner can read and mark it.

	*--whole-host* records every user's processes, and is for administrators. The
	session must be named *host*, and needs *--keep*.

*pause* _NAME_, *resume* _NAME_
	Switch recording off and on, while the job runs. The last request wins,
	whether it came from inside the job or outside.

*mark* _NAME_ _TEXT_
	Put a note on the timeline, also while paused.

*set* _NAME_
	Change the GPUs, metrics, counters, intervals, labels, *--keep* or *--stall* of a
	live session.

*stop* _NAME_
	End the run for good. The job runs on.

## Reading

*list*
	List the runs, with a warning for any that is losing data.

*top*
	Watch the GPUs, their processes and the live sessions. The arrow keys select
	a session; *p*, *r* and *m* pause, resume and mark it; *q* quits. In a pipe or
	with *--json* it prints one snapshot.

*follow* _NAME_
	Print a live session's samples, ranges and marks as they come.

*report* _REF_... [*--per* _COUNT_]
	Show what the GPUs did, and what each range cost. Several runs are merged.
	*--per* divides the energy by a count, such as tokens, or by the number of
	instances of a range.

*explain* _REF_...
	Tell why a recorded job was no faster. It gives the job's steady part and steps,
	and every finding with its cost, its place in the code and advice.

*compare* _REF_ _REF_ [*--fail-if* _CONDITION_]...
	Show what changed from the first to the second, and mark changes that lie
	inside the noise or the energy error. Examples of a condition are
	'range:step.mean_s>+5%' and 'energy_j>+100'. It names a figure, as
	_KIND_*:*_NAME_*.*_FIGURE_ or as one of the totals. Then come *>*, *>=*, *<* or *<=*, and the
	size of the change.

*export* _REF_... [*--format* _FORMAT_] [*-o* _FILE_]
	Write runs for other tools, by default to standard output. The verb's *--help*
	lists the formats; without *--format* the file's extension decides.

*rm* _REF_...
	Remove stopped runs.

## Hardware

*gpus*
	List the GPUs, with the numbers that *--gpus* takes.

*metrics* [*--sets*]
	List each GPU's metrics, with the reason for any that are unavailable. *--sets*
	lists its sets of hardware counters instead.

*calibrate* [*--gpus* _LIST_] [*--forget*] [*--* _COMMAND_...]
	Measure the window, lag and smoothing of each GPU model's power sensor, which
	makes the energy of short ranges more exact. Nothing else may use the GPU
	meanwhile. The resulting profile applies to the sessions that you start from
	then on, and root's profiles apply to all users. *--forget* removes yours.

	NVIDIA GPUs need no _COMMAND_. For AMD and Intel GPUs, _COMMAND_ supplies the
	load. It reads numbers of seconds from its standard input. For each, it keeps
	the GPU busy for about that long, and waits for the work to finish. It then
	prints a line with the Unix times, in seconds, at which the work began and
	ended.

*doctor* [*--verify*]
	Explain why a GPU is not sampled. With *--verify*, check each GPU's figures
	against *nvidia-smi*, *amd-smi*, *rocm-smi* or *xpu-smi* instead.

# OPTIONS

## Of every verb

*--socket* _PATH_
	The daemon's socket.

*--json*
	Print JSON. Keys may be added in later releases; an unknown figure is null.

*--user* _USER_
	Act on this user's sessions. For administrators only. A user in a Kubernetes
	pod is named _UID_@_POD_UID_.

*-h*, *--help*, *--version*
	Describe the program or the verb, or show the version.

## What a session records

*--interval* _TIME_
	The time between samples, from 1ms to 1h; by default 100ms. A source that
	changes more slowly, or costs more, is read more slowly.

*--gpus* _LIST_
	*all*, *visible*, or numbers, UUID prefixes, PCI addresses and device files
	with commas between. The default is *visible* for *run*, and *all* for *start*.
	The service gives a user only the GPUs whose device files they can open.

*--metrics* _LIST_
	Metrics and families of them, such as *power,throttle*; by default all.

*--counters*
	Also record the GPUs' hardware counters. They lock other profilers out, and
	with the system's daemon need root or *counters_group* in *gpureeld.conf*(5).

*--counter-set* _SET_
	Sets from *gpureel metrics --sets* and counters' names, with commas between.
	*none* turns counters off.

*--counter-interval* _TIME_
	Time between samples of counters, from 50us to 100ms; by default 1ms. This and
	*--counter-set* imply *--counters*.

*--keep* _LIMIT_
	Make a rolling session, which holds only its latest part. _LIMIT_ is a _TIME_, a
	size such as *500MB*, both as in *1d,2GB*, or *off*. The minutes around a hardware
	fault, a lost GPU, a process that leaves a GPU with full memory, a failure or a
	stall are kept apart, as a run named _NAME_*-incident*.

*--stall* _TIME_
	With *--keep*, a process has stalled if it ends no range for this long. *off*
	turns that check off. The default is 5m, or half the age that is kept if that
	is less, but at least 30s.

*--label* _KEY_=_VALUE_
	Label the run. An empty value removes the label.

*--start-paused*
	Record nothing until the session is resumed.

*--join*
	Join the session if it is live. Without this, a live name is an error.

## Reading and writing

*--from* _TIME_, *--to* _TIME_
	Use only this part of each run. _TIME_ counts from the run's start, or with a
	minus, as in *-5m*, from its end. For overlapping runs on several hosts, the
	start is that of the first. _TIME_ may also be a local time of day, such as
	*14:05*, or a date and time, such as *2026-03-01T14:05:30Z*.

*--steady*
	Use only the steady part of each run, without its start-up and wind-down.

*-o*, *--output* _FILE_
	Write this file, whole or not at all.

*--force*
	Replace the output if it exists.

# EXIT STATUS

0 on success, 1 on failure and 2 on bad usage.

*compare* exits with 3 if a *--fail-if* holds, or else 4 if one cannot be judged.

*doctor --verify* exits with 3 if a figure differs, or else 4 if a GPU cannot be
checked.

*run* exits with its command's status, or 128 plus the signal that ended it; with
125 on its own failure; and with 126 or 127 if the command cannot be run or is
not found.

Running out of memory is a failure, and leaves no half-written output file. If
it happens to *run* after the command has started, the command goes on, and only
the summary and the copy for *-o* are lost.

# ENVIRONMENT

*GPUREEL_SOCKET*
	The daemon's socket, by default _/run/gpureel/control.sock_. If no socket is
	named and the default does not exist, *gpureel* starts a private daemon. That
	daemon runs as you, and keeps its reels under _$XDG_STATE_HOME/gpureel_. Each of
	your jobs, meaning each cgroup and set of GPU devices, has its own private
	daemon, and every verb finds the runs of them all.

*GPUREEL_SIMULATE*
	Gives the private daemon this many simulated GPUs. It has no effect on the
	system's daemon, or if a socket is named.

*GPUREEL_SESSION*
	Set by *run* to _NAME_*@*_RUN_, so that *gpureel*(3) finds the run.

*GPUREEL_TRACE_BUDGET*
	If it is 1, a command's kernels are traced for their first minute, and
	then for 5 s in every 4 minutes.

*GPUREEL_INCLUDE_KERNELS*, *GPUREEL_EXCLUDE_KERNELS*
	The lists of *--include-kernels* and *--exclude-kernels*. Those options set them.

*GPUREEL_LIBRARY*
	The file of libgpureel that the Python package loads. *run* sets it, unless it
	is set.

*NO_COLOR*
	Keeps colour out of *top*. No other verb uses any.

*CUDA_VISIBLE_DEVICES*, *ROCR_VISIBLE_DEVICES*, *HIP_VISIBLE_DEVICES*, *ZE_AFFINITY_MASK*
	Decide what *--gpus visible* selects.

# EXAMPLES

```
gpureel run --session train -- python3 train.py
gpureel report train --per tokens
gpureel export train --from 1h --to 1h5m -o excerpt.csv
```

# SEE ALSO

*gpureel*(3), *gpureeld*(8), and the manual in _share/doc/gpureel_ under the
prefix, such as _/usr_.
