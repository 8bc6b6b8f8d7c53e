#!/usr/bin/env bash
# The Slurm job that submit.sh queues. It trains one run of the snapshot $1, and requeues itself if that saved and
# stopped. With several ranks, srun starts it again on every node, as `job.sh SNAPSHOT node`.
set -euo pipefail

snapshot=$1
# shellcheck source=docker/cluster/site.sh
source "$snapshot/site.sh"
mapfile -d '' arguments <"$snapshot/runs/$SLURM_ARRAY_TASK_ID"
run=${arguments[0]}
device=cpu
[[ $GPUS_PER_NODE == 0 ]] || device=cuda
train=(/code/scripts/train.py --device "$device" "${arguments[@]:1}" --run_dir "$run")

# Apptainer reads a mount as a line of CSV.
mount_of() { echo "type=bind,\"source=${1//\"/\"\"}\",\"destination=${2//\"/\"\"}\""; }

exec_python() {
    prepare_node
    local folder gpus options=(--no-eval "${APPTAINER_OPTIONS[@]}")
    options+=(--mount "$(mount_of "$snapshot" /code),ro" --mount "$(mount_of "$CACHE" /cache)")
    options+=(--mount "$(mount_of "$run" "$run")")
    if [[ $device == cuda ]]; then
        gpus=$(nvidia-smi --list-gpus 2>/dev/null | grep --count '^GPU' || true)
        if ((gpus < GPUS_PER_NODE)); then
            echo "error: The job asked for $GPUS_PER_NODE GPU(s), and $(hostname) shows $gpus. Check the partition." >&2
            exit 2
        fi
        options+=(--nv)
    fi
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

export SAPG_ATTEMPT=$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}
if ((NODES * RANKS_PER_NODE > 1)); then
    export MASTER_ADDR=127.0.0.1 MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000))
    ((NODES == 1)) || MASTER_ADDR=$(hostname)
    srun --cpus-per-task "$CPUS_PER_NODE" --kill-on-bad-exit=1 bash "$snapshot/job.sh" "$snapshot" node &
else
    exec_python "${train[@]}" &
fi
child=$!

# torchrun dies on SIGUSR1, so the signal goes to rank 0, which is on this node and stops the others. Its pid file
# appears when training begins, and may be an earlier attempt's until then.
signal_first_rank() {
    local pid
    pid=$(cat "$run/pid" 2>/dev/null) &&
        grep --quiet --null-data --line-regexp --fixed-strings "SAPG_ATTEMPT=$SAPG_ATTEMPT" "/proc/$pid/environ" 2>/dev/null &&
        kill -USR1 "$pid"
}

forwarded=''
while kill -0 "$child" 2>/dev/null; do
    if [[ -n $warned$cancelled && -z $forwarded ]] && signal_first_rank; then
        forwarded=yes
    fi
    sleep 1 || true
done
status=0
wait "$child" || status=$?

if [[ -f $run/stopped ]]; then # torchrun exits 1 whatever its ranks' status was.
    status=75
    if [[ -z $cancelled ]]; then
        echo "[job] The run saved and stopped. Requeueing."
        scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"
    fi
fi
echo "[job] Exit status $status"
exit "$status"
