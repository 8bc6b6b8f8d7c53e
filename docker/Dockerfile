# Any Debian or Ubuntu image whose `python3` is Python 3.12 with pip. The CUDA libraries come with PyTorch's wheels.
ARG BASE_IMAGE=python:3.12-slim
FROM ${BASE_IMAGE}

# rsl_rl imports git, and torch.compile needs a C++ compiler.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ git libgomp1 \
    && rm -rf /var/lib/apt/lists/*

ENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:${PATH}

# The pinned dependencies are a layer of their own, which a change to the code does not rebuild.
# SAPG_CUDA=12 is for hosts whose NVIDIA driver is older than 580.
ARG SAPG_CUDA=13
COPY requirements.txt requirements-cuda12.txt /tmp/
RUN case "${SAPG_CUDA}" in \
        13) ;; \
        12) export UV_OVERRIDE=/tmp/requirements-cuda12.txt ;; \
        *) echo "SAPG_CUDA must be 12 or 13." >&2 && exit 2 ;; \
    esac \
    && python3 -m venv /opt/venv \
    && pip install --no-cache-dir "$(grep '^uv==' /tmp/requirements.txt)" \
    && uv pip install --no-cache --compile-bytecode --requirement /tmp/requirements.txt

COPY . /opt/isaaclab_sapg
RUN uv pip install --no-cache --no-deps --editable /opt/isaaclab_sapg \
    && useradd --uid 1000 --no-create-home --home-dir /cache sapg \
    && install --directory --mode 1777 /cache /workspace/logs \
    && ln --symbolic /opt/isaaclab_sapg/config /workspace/config

# Everything that is written outside a run folder goes to /cache. Apptainer keeps the host's HOME, so each is named.
ENV HOME=/cache \
    TMPDIR=/cache \
    XDG_CACHE_HOME=/cache \
    XDG_CONFIG_HOME=/cache/config \
    XDG_DATA_HOME=/cache/data \
    CUDA_CACHE_PATH=/cache/cuda \
    NUMBA_CACHE_DIR=/cache/numba \
    TORCHINDUCTOR_CACHE_DIR=/cache/inductor \
    TRITON_CACHE_DIR=/cache/triton \
    WANDB_DIR=/cache \
    WARP_CACHE_PATH=/cache/warp \
    PYTHONDONTWRITEBYTECODE=1 \
    PYTHONNOUSERSITE=1 \
    PYTHONUNBUFFERED=1 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

USER sapg
WORKDIR /workspace
ENTRYPOINT ["sapg"]
CMD ["--help"]
