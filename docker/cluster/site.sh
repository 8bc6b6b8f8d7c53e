# shellcheck shell=bash disable=SC2034
# Everything that depends on your cluster. Edit this file, or copy it and name the copy in $SAPG_SITE.
# Every path is absolute, and on a file system that the compute nodes see.

IMAGE=$HOME/isaaclab_sapg/image.sif # What build_image.sh writes.
SNAPSHOTS=$HOME/isaaclab_sapg/jobs  # Each submission's copy of the code, and Slurm's own output.
CACHE=$HOME/isaaclab_sapg/cache     # Compiled kernels and temporary files.

NODES=1
GPUS_PER_NODE=1  # 0 trains on the CPU.
RANKS_PER_NODE=1 # With GPUs, their number.
CPUS_PER_NODE=8
MEMORY=64G       # Of each node.
TIME_LIMIT=24:00:00
WARNING_SECONDS=300 # How long before the limit a run saves. It must cover an iteration, and start-up too.

SBATCH_OPTIONS=()    # For example (--partition gpu --account my_lab).
APPTAINER_OPTIONS=() # For example (--bind /scratch). The run folder and your home are bound already.
EXTRA_CODE=()        # Folders with your own packages in them. They are copied too, and put on Python's path.

# Runs on the node before Apptainer. For example: module load apptainer
prepare_node() { :; }
