#!/usr/bin/env bash
# The Slurm job that submit.sh queues. It trains one run of the snapshot $1, and requeues itself if that saved and
# stopped. With several ranks, srun starts it again on every node, as `job.sh SNAPSHOT node`.
set -euo pipefail

snapshot=$1
# shellcheck source=docker/cluster/defaults.sh
source "$snapshot/site.sh"
mapfile -d '' arguments <"$snapshot/runs/$SLURM_ARRAY_TASK_ID"
run=${arguments[0]}
device=cpu
[[ $GPUS_PER_NODE == 0 ]] || device=cuda
train=(/code/scripts/train.py --device "$device" "${arguments[@]:1}" --run_dir "$run")

# Apptainer reads a mount as a line of CSV.
mount_of() { echo "type=bind,\"source=${1//\"/\"\"}\",\"destination=${2//\"/\"\"}\""; }

# Whether PyTorch can use them depends on the image, so `train --device cuda` checks that, and names the driver.
check_gpus() {
    local listing gpus
    listing=$(nvidia-smi --list-gpus 2>&1) || true
    gpus=$(grep --count '^GPU' <<<"$listing" || true)
    ((gpus < GPUS_PER_NODE)) || return 0
    echo "error: The job asked for $GPUS_PER_NODE GPU(s), and $(hostname) shows $gpus. Check the partition and the" \
        "node's NVIDIA driver. nvidia-smi said: $listing" >&2
    exit 2
}

exec_python() {
    prepare_node
    local folder options=(--no-eval "${APPTAINER_OPTIONS[@]}")
    options+=(--mount "$(mount_of "$snapshot" /code),ro" --mount "$(mount_of "$CACHE" /cache)")
    options+=(--mount "$(mount_of "$run" "$run")")
    if [[ $device == cuda ]]; then
        check_gpus
        options+=(--nv)
    fi
    # Under --cleanenv and --containall, only variables with this prefix get in.
    [[ ! -v CUDA_VISIBLE_DEVICES ]] || export APPTAINERENV_CUDA_VISIBLE_DEVICES=$CUDA_VISIBLE_DEVICES
    [[ ! -v WANDB_API_KEY ]] || export APPTAINERENV_WANDB_API_KEY=$WANDB_API_KEY
    export APPTAINERENV_PYTHONPATH=/code/source
    for folder in "${!EXTRA_CODE[@]}"; do
        APPTAINERENV_PYTHONPATH+=:/code/extra/$folder
    done
    exec apptainer exec "${options[@]}" "$IMAGE" python "$@"
}

if [[ ${2:-} == node ]]; then
    exec_python -m torch.distributed.run --nnodes "$NODES" --nproc_per_node "$RANKS_PER_NODE" \
        --node_rank "$SLURM_NODEID" --master_addr "$MASTER_ADDR" --master_port "$MASTER_PORT" "${train[@]}" --distributed
fi

warned='' cancelled=''
trap 'warned=yes' USR1
trap 'cancelled=yes' TERM
exec >>"$run/train.log" 2>&1
echo "[job] $(date '+%F %T'): job $SLURM_JOB_ID on $(hostname), restart ${SLURM_RESTART_COUNT:-0}"
rm -f "$run/stopped"

export APPTAINERENV_SAPG_ATTEMPT=$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}
if ((NODES * RANKS_PER_NODE > 1)); then
    export MASTER_ADDR=127.0.0.1 MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))
    ((NODES == 1)) || MASTER_ADDR=$(hostname)
    srun --export ALL --cpus-per-task "$CPUS_PER_NODE" --kill-on-bad-exit=1 bash "$snapshot/job.sh" "$snapshot" node &
else
    exec_python "${train[@]}" &
fi
child=$!

# torchrun dies on SIGUSR1, so the signal goes to rank 0, which is on this node and stops the others. Its pid file
# appears when training begins, and may be an earlier attempt's until then.
# Under --containall or --pid, that file holds the container's number for the process, which is the last of its NSpid.
# Such numbers repeat from one attempt to the next, so the process must also have set its handler: bit 0x200 of SigCgt.
signal_first_rank() {
    local pid file process
    pid=$(cat "$run/pid" 2>/dev/null) || return
    while read -r file; do
        process=${file%/environ}
        if grep --quiet --no-messages "^NSpid:.*[[:space:]]$pid\$" "$process/status" &&
            grep --quiet --no-messages '^SigCgt:.*[2367abef]..$' "$process/status"; then
            kill -USR1 "${process#/proc/}" && return
        fi
    done < <(grep --files-with-matches --no-messages --null-data --line-regexp --fixed-strings \
        "SAPG_ATTEMPT=$APPTAINERENV_SAPG_ATTEMPT" /proc/[0-9]*/environ)
    return 1
}

# A run that has saved may still hang on its way out, for example in a logging service. That must not end the chain.
forwarded='' seconds_since_save=0
while kill -0 "$child" 2>/dev/null && ((seconds_since_save < SHUTDOWN_SECONDS)); do
    if [[ -n $warned$cancelled && -z $forwarded ]] && signal_first_rank; then
        forwarded=yes
    fi
    sleep 1 || true
    [[ ! -f $run/stopped ]] || ((++seconds_since_save))
done

status=0
if [[ -f $run/stopped ]]; then # torchrun exits 1 whatever its ranks' status was.
    status=75
    kill -KILL "$child" 2>/dev/null || true
    if [[ -z $cancelled ]]; then
        echo "[job] The run saved and stopped. Requeueing."
        scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
    fi
else
    wait "$child" || status=$?
fi
echo "[job] Exit status $status"
exit "$status"
