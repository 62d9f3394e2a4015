#!/bin/bash -p
# Slurm's Prolog, TaskProlog and Epilog in one: a locked session, slurm-JOB, on each job's own GPUs.
# `gpureel-slurm sweep` ends the sessions of jobs whose epilog never ran.
#
# It always exits 0, within a bounded time: anything else would drain the node or fail the job.
# The TaskProlog has the job's environment; -p keeps out its SHELLOPTS, BASH_ENV and functions.

SETTINGS=/etc/gpureel/slurm.env

# A file for each job that has a session: its owner's uid, Slurm's GPU numbers, and once it has
# started NAME@RUN. Only root writes these. Tasks read them, and so never wait for the daemon.
JOBS=/run/gpureel-slurm

# What the settings may change.
PROLOG_SECONDS=8 # Slurm wants a prolog done within MessageTimeout, by default 10
EPILOG_SECONDS=30
START_OPTIONS=()
GPUS=()
DELIVER=yes

say() {
    printf '%s\n' "$*" >&2
}

# Slurm numbers its GPUs in an order of its own, which need be neither that of gres.conf, of the
# device files nor of the PCI bus. Only slurmd knows it. Prints a device file for each, in order.
# The arguments are further options for slurmd.
slurm_devices() {
    local line pattern='Gres Name=gpu .* Count=([0-9]+) .*File=([^ ]+)'
    slurmd -G ${SLURMD_NODENAME:+-N "$SLURMD_NODENAME"} "$@" 2>&1 | while read -r line; do
        [[ $line =~ $pattern ]] || continue
        if ((BASH_REMATCH[1] == 1)); then
            scontrol show hostnames "${BASH_REMATCH[2]}" | head -n 1
        else
            scontrol show hostnames "${BASH_REMATCH[2]}"
        fi
    done
}

# slurm.conf lacks a dynamic node, so slurmd must be told the resources that the controller has for
# it, without their sockets, as in gpu:h100:8(S:0-1).
dynamic_node_devices() {
    local resources
    resources=$(scontrol show node "$SLURMD_NODENAME" | sed -n 's/([^)]*)//g; s/^ *Gres=//p')
    slurm_devices -Z --conf "Gres=$resources"
}

# Prints what --gpus takes for Slurm's numbers, or fails. A guess would bill one job for another.
gpus_of() {
    local number gpu list=
    ((${#GPUS[@]})) || mapfile -t GPUS < <(slurm_devices)
    ((${#GPUS[@]})) || mapfile -t GPUS < <(dynamic_node_devices)
    for number in ${1//,/ }; do
        [[ $number =~ ^[0-9]+$ && ${GPUS[number]} ]] || return
        gpu=${GPUS[number]}
        if [[ $gpu == /dev/dri/* ]]; then
            gpu=$(readlink -e "$gpu") && gpu=$(readlink -e "/sys/class/drm/${gpu##*/}/device") ||
                return
            gpu=${gpu##*/}
        fi
        list+=${list:+,}$gpu
    done
    printf '%s\n' "$list"
}

# Keeps the job's file unless the session is known to have stopped, so that a sweep tries again.
job_stop() {
    local uid runs
    read -r uid _ <"$JOBS/$1" || return
    if ! "$GPUREEL" stop "slurm-$1" --user "$uid" &>/dev/null; then
        runs=$("$GPUREEL" list --user "$uid") || return
        ! grep -qE "^slurm-$1 +[0-9]+ +(recording|paused)" <<<"$runs" || return
    fi
    rm -f "$JOBS/$1"
}

# sweep [NUMBERS]: of the jobs that have left this node; with NUMBERS, only of those on such GPUs.
# The controller is asked only if there is a candidate.
sweep() {
    local file job numbers number candidates=() active
    for file in "$JOBS"/[0-9]*; do
        { read -r _ numbers _ <"$file"; } 2>/dev/null || continue
        for number in ${numbers//,/ }; do
            [[ $# == 0 || ,$1, == *,$number,* ]] && candidates+=("${file##*/}") && break
        done
    done
    ((${#candidates[@]})) || return 0

    active=$(timeout 3 squeue --all --noheader --format=%A \
        --nodelist="${SLURMD_NODENAME:-$(hostname -s)}") || return
    for job in "${candidates[@]}"; do
        grep -qx "$job" <<<"$active" ||
            { job_stop "$job" && say "job $job had no epilog; its session is stopped only now"; }
    done
}

job_start() {
    "$GPUREEL" --json start "slurm-$SLURM_JOB_ID" "${START_OPTIONS[@]}" --user "$SLURM_JOB_UID" \
        --locked --gpus "$1" --label "slurm_job=$SLURM_JOB_ID" \
        --label "slurm_cluster=$SLURM_CLUSTER_NAME" --label "slurm_account=$SLURM_JOB_ACCOUNT" \
        --label "slurm_partition=$SLURM_JOB_PARTITION"
}

prolog() {
    local gpus started file=$JOBS/$SLURM_JOB_ID
    sweep "$SLURM_JOB_GPUS"
    if ! gpus=$(gpus_of "$SLURM_JOB_GPUS"); then
        say "not recorded: cannot tell which GPUs Slurm calls $SLURM_JOB_GPUS;" \
            "list them as GPUS in $SETTINGS"
        return
    fi

    # The file comes first: a daemon that is stuck now may start the session after we have gone.
    umask 022
    install -d -m 711 "$JOBS" && echo "$SLURM_JOB_UID $SLURM_JOB_GPUS" >"$file" || return

    # The name is live if this job was requeued with no epilog. If the owner has taken it, a locked
    # start stops their run by itself.
    "$GPUREEL" stop "slurm-$SLURM_JOB_ID" --user "$SLURM_JOB_UID" &>/dev/null
    started=$(job_start "$gpus") && [[ $started =~ \"run\":\ *([0-9]+) ]] || return
    echo "$SLURM_JOB_UID $SLURM_JOB_GPUS slurm-$SLURM_JOB_ID@${BASH_REMATCH[1]}" >"$file"
}

# A job inherits the variable from the one that submitted it, and a task from the job's first node.
# A session of the user's own stays.
task_prolog() {
    local session file=$JOBS/$SLURM_JOB_ID
    [[ -z $GPUREEL_SESSION || $GPUREEL_SESSION =~ ^slurm-[0-9]+@[0-9]+$ ]] || return
    [[ -r $file ]] && read -r _ _ session <"$file"
    if [[ $session ]]; then
        echo "export GPUREEL_SESSION=$session"
    else
        echo "unset GPUREEL_SESSION"
    fi
}

# The user chooses these paths, so root must not write there.
as_owner() {
    setpriv --reuid="$SLURM_JOB_UID" --regid="$SLURM_JOB_GID" --init-groups --inh-caps=-all "$@"
}

deliver() {
    local folder=${SLURM_JOB_WORK_DIR:-$(getent passwd "$SLURM_JOB_UID" | cut -d : -f 6)}
    local stem=$folder/slurm-$SLURM_JOB_ID.gpureel/$SLURMD_NODENAME@${1#*@}
    umask 077
    # shellcheck disable=SC2016
    as_owner mkdir -p "${stem%/*}" &&
        as_owner "$GPUREEL" export "$1" --format reel -o "$stem.reel" &&
        as_owner sh -Cc '"$0" report "$1.reel" >"$1.txt"' "$GPUREEL" "$stem"
}

epilog() {
    local session
    read -r _ _ session <"$JOBS/$SLURM_JOB_ID"
    job_stop "$SLURM_JOB_ID" && [[ $session && $DELIVER == yes ]] && deliver "$session"
}

# shellcheck source=/dev/null
settings_load() {
    [[ ! -e $SETTINGS ]] || source "$SETTINGS"
}

# Runs a step in a process group that is killed when its time is up. timeout kills itself too, so
# not even a process that is stuck in the kernel is waited for.
guard() {
    (
        settings_load || exit
        seconds=$EPILOG_SECONDS
        [[ $1 != prolog ]] || seconds=$PROLOG_SECONDS
        exec timeout --signal=KILL "$seconds" "$BASH" "$0" --guarded "$1"
    ) ||
        timeout --signal=KILL 1 logger --tag=gpureel-slurm \
            "${SLURM_JOB_ID:+job $SLURM_JOB_ID: }the $1 ran out of time, or $SETTINGS is bad"
} </dev/null &>/dev/null

guarded() {
    # Named, so that a missing service is an error and never starts a private daemon.
    export GPUREEL_SOCKET=/run/gpureel/control.sock
    GPUREEL=$(readlink -m "$0/../../../bin/gpureel")
    settings_load
    case $1 in
    prolog) prolog ;;
    epilog) epilog ;;
    sweep) sweep ;;
    esac 2>&1 | sed -u "s/^/${SLURM_JOB_ID:+job $SLURM_JOB_ID: }/" | logger --tag=gpureel-slurm
}

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
case ${1:-$SLURM_SCRIPT_CONTEXT} in
prolog_slurmd) [[ -z $SLURM_JOB_GPUS ]] || guard prolog ;;
prolog_task) task_prolog ;;
epilog_slurmd) [[ ! -e $JOBS/$SLURM_JOB_ID ]] || guard epilog ;;
sweep) guard sweep ;;
--guarded) guarded "$2" ;;
*) say "Name this script as Prolog, TaskProlog and Epilog in slurm.conf, or run: $0 sweep" ;;
esac
exit 0
