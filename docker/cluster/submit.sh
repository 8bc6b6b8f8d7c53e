#!/usr/bin/env bash
# Submits training to Slurm, with the settings of defaults.sh and site.sh, and a copy of the code as it is now.
#
#   docker/cluster/submit.sh RUN_DIR --task Isaac-SAPG-Reorient [more arguments of train]
#   docker/cluster/submit.sh --runs FOLDER
#
# `sweep --slurm` uses the second form. FOLDER holds the files 0, 1, ... with a run's folder and arguments, each ended
# by a NUL. No argument ever passes through a shell as code.
set -euo pipefail
# shellcheck source=docker/cluster/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

[[ $# -ge 2 && ($1 != -* || $1 == --runs) ]] || fail "Usage: $0 RUN_DIR --task TASK [more arguments of train]"
command -v sbatch >/dev/null || fail "sbatch is not here. Run this on a login node."
[[ -e $IMAGE ]] || fail "There is no image $IMAGE. Run build_image.sh, or change IMAGE in $site."
for setting in NODES RANKS_PER_NODE CPUS_PER_NODE WARNING_SECONDS SHUTDOWN_SECONDS; do
    [[ ${!setting:-} =~ ^[1-9][0-9]*$ ]] || fail "$setting in $site must be a whole number of at least 1."
done
[[ ${GPUS_PER_NODE:-} == 0 || ${GPUS_PER_NODE:-} == "$RANKS_PER_NODE" ]] ||
    fail "GPUS_PER_NODE in $site must be 0 or equal RANKS_PER_NODE."

mkdir -p "$SNAPSHOTS" "$CACHE"
snapshot=$(mktemp -d "$SNAPSHOTS/$(date +%Y-%m-%d_%H-%M-%S)_XXXX")
trap 'rm -rf "$snapshot"' EXIT
mkdir "$snapshot/runs" "$snapshot/extra"

folders=()
add_run() {
    local folder
    folder=$(realpath --canonicalize-missing -- "$1")
    shift
    [[ " $* " != *" --run_dir"[\ =]* ]] || fail "Give the run folder as the first argument, not as --run_dir."
    [[ $GPUS_PER_NODE != 0 || " $* " != *" --device"[\ =]cuda* ]] ||
        fail "$folder asks for a GPU, and GPUS_PER_NODE in $site is 0."
    if [[ -f $folder/slurm_job && -n $(squeue --noheader --jobs "$(<"$folder/slurm_job")" 2>/dev/null) ]]; then
        echo "Skipping $folder: job $(<"$folder/slurm_job") is still in the queue."
        return
    fi
    mkdir -p "$folder"
    printf '%s\0' "$folder" "$@" >"$snapshot/runs/${#folders[@]}"
    folders+=("$folder")
}

if [[ $1 == --runs ]]; then
    for ((index = 0; ; index++)); do
        [[ -f $2/$index ]] || break
        mapfile -d '' words <"$2/$index"
        add_run "${words[@]}"
    done
else
    add_run "$@"
fi
((${#folders[@]})) || exit 0

cp -R "$root/source" "$root/scripts" "$cluster/job.sh" "$snapshot"
cp "$cluster/defaults.sh" "$snapshot/site.sh" # Only its owner can open the snapshot, so the site file may hold a key.
[[ ! -f $site ]] || cat "$site" >>"$snapshot/site.sh"
for index in "${!EXTRA_CODE[@]}"; do
    cp -RH "${EXTRA_CODE[index]}" "$snapshot/extra/$index"
done

options=(
    --job-name sapg --array "0-$((${#folders[@]} - 1))" --nodes "$NODES" --ntasks-per-node 1
    --cpus-per-task "$CPUS_PER_NODE" --mem "$MEMORY" --time "$TIME_LIMIT" --signal "B:USR1@$WARNING_SECONDS"
    --requeue --open-mode append --output "${snapshot//%/%%}/slurm-%a.out"
)
[[ $GPUS_PER_NODE == 0 ]] || options+=(--gres "gpu:$GPUS_PER_NODE")
job=$(sbatch --parsable "${options[@]}" "${SBATCH_OPTIONS[@]}" "$snapshot/job.sh" "$snapshot")
trap - EXIT
for index in "${!folders[@]}"; do
    echo "${job%%;*}_$index" >"${folders[index]}/.slurm_job"
    mv "${folders[index]}/.slurm_job" "${folders[index]}/slurm_job"
    echo "Job ${job%%;*}_$index writes to ${folders[index]}/train.log"
done
