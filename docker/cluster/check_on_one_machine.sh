#!/usr/bin/env bash
# Checks the container and the Slurm job for real, as root on one Debian machine with no Docker engine and no registry.
#
#   docker/cluster/check_on_one_machine.sh FOLDER
#
# It needs buildah, debootstrap, iproute2, slurmctld, slurmd, slurm-client, munge and Apptainer, and 45 GB in FOLDER.
# The image is built once per FOLDER. The rest runs in namespaces with only a loopback and its own processes.
set -euo pipefail

cluster=$(dirname "$(readlink -f "$0")")
root=$(dirname "$(dirname "$cluster")")
folder=$(realpath --canonicalize-missing "${1:?Name a folder to work in.}")
mkdir -p "$folder"
work=${CHECK_WORK:-$(mktemp -d "$folder/check_XXXX")}
cd "$work"
export SAPG_SITE=$work/site.sh SLURM_CONF=$work/slurm.conf

step() { echo "== $*"; }

fail() {
    echo "FAILED: $*. The logs are in $work." >&2
    exit 1
}

wait_for() {
    for _ in $(seq 600); do
        "$@" 2>/dev/null && return
        sleep 1
    done
    fail "waited in vain for: $*"
}

write_site() {
    printf 'IMAGE=%q SNAPSHOTS=%q CACHE=%q\n' "$folder/image" "$work/100% jobs" "$folder/cache"
    echo "GPUS_PER_NODE=0 CPUS_PER_NODE=2 MEMORY=4000M TIME_LIMIT=30 APPTAINER_OPTIONS=(--no-privs) $*"
} >"$SAPG_SITE"

# A stand-in for python:3.12-slim: a minimal Debian with this machine's Python 3.12 and certificates.
build_image() (
    export STORAGE_DRIVER=vfs BUILDAH_ISOLATION=chroot CONTAINERS_STORAGE_CONF=$work/storage.conf
    printf '[storage]\ndriver = "vfs"\ngraphroot = "%s"\nrunroot = "%s"\n' "$work/storage" "$work/state" >storage.conf
    local prefix container
    prefix=$("$root/isaaclab.sh" -p -c 'import sys; print(sys.base_prefix)')
    debootstrap --variant=minbase --include=ca-certificates,libsqlite3-0,libreadline8,libffi8,libexpat1,libncursesw6 \
        bookworm base >debootstrap.log
    cp -a "$prefix/." base/usr/local
    cp /etc/ssl/certs/ca-certificates.crt base/etc/host-ca.crt
    chroot base ldconfig
    container=$(buildah from scratch)
    buildah add --quiet "$container" base /
    buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin \
        --env SSL_CERT_FILE=/etc/host-ca.crt --env PIP_CERT=/etc/host-ca.crt "$container"
    buildah commit --quiet --rm "$container" base
    "$cluster/build_image.sh" --build-arg BASE_IMAGE=base
    [[ $(buildah inspect --format '{{.OCIv1.Config.User}}' isaaclab_sapg) == sapg ]] || fail "the image runs as root"
    rm -rf base storage state
)

start_slurm() {
    local host
    host=$(hostname --short)
    cat >slurm.conf <<END
ClusterName=check
SlurmctldHost=$host(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$work/munge.socket,cred_expire=10
StateSaveLocation=$work/slurm_state
SlurmdSpoolDir=$work/slurm_spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000 Gres=gpu:1
PartitionName=debug Nodes=$host Default=YES State=UP
END
    echo "Name=gpu File=/dev/null" >gres.conf # Slurm grants a GPU that is not there.
    mkdir slurm_state slurm_spool
    mungekey --create --keyfile munge.key
    # The daemons and their jobs end with the namespace.
    munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
        --pid-file "$work/munge.pid" --seed-file "$work/munge.seed" >munge.log 2>&1 &
    wait_for test -S munge.socket
    slurmctld -D >slurmctld.log 2>&1 &
    slurmd -D >slurmd.log 2>&1 &
    wait_for sinfo --noheader
}

queue_is_empty() { [[ -z $(squeue --noheader) ]]; }

expect_job() {
    local run=$1 word
    shift
    wait_for queue_is_empty
    for word in "$@"; do
        scontrol show job "$(<"$run/slurm_job")" | grep --word-regexp "$word" >/dev/null || fail "the job of $run lacks $word"
    done
}

# Submits from a copy of the clone and then breaks that copy, warns the job, and sees it through.
warn_and_finish() {
    local run=$1 logged
    mkdir copy
    cp -R "$root/source" "$root/scripts" "$root/docker" copy
    copy/docker/cluster/submit.sh "$run" "${small[@]}" --max_iterations 60
    rm -rf copy
    wait_for grep --quiet '^iteration  *3/' "$run/train.log"
    scancel --batch --signal USR1 "$(<"$run/slurm_job")"
    expect_job "$run" JobState=COMPLETED Restarts=1
    grep --quiet 'Resuming after iteration' "$run/train.log" || fail "$run was not resumed"
    logged=$(sed -n 's|^iteration *\([0-9]*\)/.*|\1|p' "$run/train.log")
    [[ $logged == "$(seq 60)" && -f $run/model_59.pt ]] || fail "$run did not train each iteration once"
}

small=(--task Isaac-SAPG-Anymal --num_envs 16)
write_site
if [[ -z ${CHECK_WORK:-} ]]; then
    step "Building the image"
    if [[ ! -d $folder/image ]]; then build_image; fi
    CHECK_WORK=$work GLOO_SOCKET_IFNAME=lo exec unshare --net --pid --kill-child --mount-proc \
        "$cluster/check_on_one_machine.sh" "$folder"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # With 127.0.0.1 alone, glibc resolves no name for Slurm.

step "Training and filming with a read-only root, no home, no network and an empty cache"
mkdir cache logs
contained=(apptainer exec --no-privs --containall --no-mount "tmp,home" --pwd /workspace)
contained+=(--bind "$work/cache:/cache,$work/logs:/workspace/logs" "$folder/image")
if "${contained[@]}" touch /opt/probe 2>/dev/null; then fail "the root is writable"; fi
"${contained[@]}" sapg train "${small[@]}" --max_iterations 2 --video --video_length 20 --run_dir logs/run
[[ -s logs/run/videos/train/clip_0000.mp4 && -f logs/run/model_1.pt ]] || fail "the clip or the checkpoint is missing"
[[ -d $folder/cache ]] || cp -a cache "$folder/cache"

step "Starting Slurm"
start_slurm

step "A job that is warned saves, is requeued, resumes and finishes"
warn_and_finish "$work/it's a \"run\", \$(touch injected): 1"
[[ -z $(find "$work" -name injected) ]] || fail "a path ran as code"

step "The same with two ranks under srun and torchrun"
write_site RANKS_PER_NODE=2
warn_and_finish "$work/two ranks"

step "Both again in a container with its own processes and none of the job's environment"
for ranks in 1 2; do
    write_site "RANKS_PER_NODE=$ranks" "APPTAINER_OPTIONS+=(--containall --env GLOO_SOCKET_IFNAME=lo)"
    warn_and_finish "$work/contained $ranks"
done

step "A cancelled job saves and stays cancelled"
write_site
"$cluster/submit.sh" cancelled "${small[@]}" --max_iterations 1e6
wait_for grep --quiet '^iteration' cancelled/train.log
scancel "$(<cancelled/slurm_job)"
expect_job cancelled JobState=CANCELLED Restarts=0
[[ -f cancelled/stopped ]] || fail "the cancelled run did not save"

step "Any other exit status is kept"
"$cluster/submit.sh" misspelt --task Isaac-SAPG-Animal
expect_job misspelt JobState=FAILED ExitCode=2:0 Restarts=0

step "A job that asked for a GPU and has none fails"
if ! nvidia-smi >/dev/null 2>&1; then
    write_site GPUS_PER_NODE=1
    "$cluster/submit.sh" no_gpu "${small[@]}"
    expect_job no_gpu JobState=FAILED ExitCode=2:0
    grep --quiet 'asked for 1 GPU' no_gpu/train.log || fail "the missing GPU was not named"
fi

step "A sweep becomes an array, and skips what is queued or finished"
write_site
sweep=("$root/isaaclab.sh" -p scripts/sweep.py "$root/config/small.yaml" --slurm seeds=0 num_envs=16 max_iterations=2)
"${sweep[@]}" | tee first.log
"${sweep[@]}" | tee second.log
wait_for queue_is_empty
"${sweep[@]}" | tee third.log
[[ $(cat first.log second.log third.log | grep --count '^Job') == 2 ]] || fail "the sweep did not submit two jobs"
grep --quiet '2 finished' third.log || fail "the sweep did not finish"

step "All checks passed"
