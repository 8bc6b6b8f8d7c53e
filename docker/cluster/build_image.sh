#!/usr/bin/env bash
# Builds docker/Dockerfile with Docker or buildah, and converts it to the Apptainer image that the site file names.
#
#   docker/cluster/build_image.sh [options for the build, such as --build-arg BASE_IMAGE=...]
#
# Set SAPG_CUDA=12 if the nodes' NVIDIA driver is older than 580.
# An image whose name does not end in .sif becomes a folder (a sandbox), which is quicker to make.
set -euo pipefail
# shellcheck source=docker/cluster/common.sh
source "$(dirname "$(readlink -f "$0")")/common.sh"

command -v apptainer >/dev/null || fail "Apptainer is not installed. Install it, or load its module."
[[ ! -d $IMAGE || -d $IMAGE/.singularity.d ]] || fail "$IMAGE is a folder and not an image. Change IMAGE in $site."
mkdir -p "$(dirname "$IMAGE")"
scratch=$(mktemp -d "$IMAGE.XXXX") # Beside the image, because /tmp is often too small.
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

build=(--file "$root/docker/Dockerfile" --tag isaaclab_sapg --build-arg "SAPG_CUDA=${SAPG_CUDA:-13}" "$@" "$root")
if docker info >/dev/null 2>&1; then
    docker build "${build[@]}"
    docker save --output image.tar isaaclab_sapg
elif command -v buildah >/dev/null; then
    buildah build "${build[@]}"
    buildah push isaaclab_sapg docker-archive:image.tar
else
    fail "Neither a Docker engine nor buildah is here. Build on another machine, and copy the image to $IMAGE."
fi

kind=()
[[ $IMAGE == *.sif ]] || kind=(--sandbox)
APPTAINER_TMPDIR=${APPTAINER_TMPDIR:-$scratch} apptainer build --disable-cache "${kind[@]}" new docker-archive:image.tar
[[ ! -e $IMAGE ]] || mv "$IMAGE" old # The old image stays until the new one is whole.
mv new "$IMAGE"
echo "Built $IMAGE"
