#!/usr/bin/env bash
set -euo pipefail

if [[ ${1:--h} == -h || $1 == --help ]]; then
    cat <<'END'
Runs isaaclab_sapg in an environment that has Isaac Lab, and creates one on first use.

  -p, --python ARGS    Run Python, as in: -p scripts/train.py --task Isaac-SAPG-Reorient
  -i, --install        Only install
  -t, --test [ARGS]    Run this project's tests with pytest
  -f, --format         Format and lint this project
  -d, --docs           Build this project's manual into site/
  -h, --help           Show this

Anything else, such as list_envs or train, goes to Isaac Lab's own command line.
For NVIDIA drivers before 580, put SAPG_CUDA=12 in front once.
END
    exit
fi

root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
venv=$root/.venv
stamp=$venv/.installed # Written last. $venv/.root, written first, marks the environment as this script's.

installed_cuda() { cat "$venv/.cuda" 2>/dev/null || echo 13; }
cuda=${SAPG_CUDA:-$(installed_cuda)}

say() { echo "[isaaclab.sh] $*" >&2; }

fail() {
    say "error: $*"
    exit 1
}

# Runs a step of the install. Bash would hold a signal back until the step ended, so it is passed on at once.
step() {
    "$@" >&2 9>&- &
    local child=$! status=0
    trap 'kill "$child" 2>/dev/null; wait "$child" || true; exit 130' INT
    trap 'kill "$child" 2>/dev/null; wait "$child" || true; exit 143' TERM HUP
    wait "$child" || status=$?
    trap - INT TERM HUP
    return "$status"
}

# isaaclab_newton tells Isaac Lab 3 from earlier versions.
has_isaaclab() {
    "$1" -c 'import importlib.util as u, sys; sys.exit(not (u.find_spec("isaaclab") and u.find_spec("isaaclab_newton")))' 2>/dev/null
}

active_python() {
    local prefix
    for prefix in "${VIRTUAL_ENV:-}" "${CONDA_PREFIX:-}"; do
        if [[ -n $prefix && ! $prefix/.root -ef $venv/.root ]] && has_isaaclab "$prefix/bin/python"; then
            echo "$prefix/bin/python"
            return
        fi
    done
    if [[ ! -d $venv ]] && has_isaaclab python3; then
        command -v python3
    fi
}

find_python() {
    local candidate
    for candidate in python3.12 python3 "${PYENV_ROOT:-${HOME:-}/.pyenv}"/versions/3.12*/bin/python; do
        "$candidate" -c 'import os, sys; assert sys.version_info[:2] == (3, 12); print(os.path.realpath(sys.executable))' \
            2>/dev/null && return
    done
    echo 3.12 # uv looks further, and downloads it if it must.
}

# Sets $uv.
find_uv() {
    local candidate
    for uv in uv "${HOME:-}/.local/bin/uv" "$root/.tools/bin/uv"; do
        "$uv" --version >/dev/null 2>&1 && return
    done
    say "Installing uv into $root/.tools"
    for candidate in "$1" python3; do
        rm -rf "$root/.tools"
        if "$candidate" -m pip --version >/dev/null 2>&1; then
            step "$candidate" -m pip install --quiet --target "$root/.tools" uv && return
        elif "$candidate" -m venv "$root/.tools" >/dev/null 2>&1; then
            step "$root/.tools/bin/python" -m pip install --quiet uv && return
        fi
    done
    fail "Could not install uv with pip. Check the network, or install uv yourself, and run this again."
}

# The path counts because an environment breaks when its folder moves.
fingerprint() { { echo "$root" && cat "$root/requirements.txt" "$root/pyproject.toml" "${overrides[@]}"; } | cksum; }

is_installed() { [[ -x $venv/bin/python && -f $stamp && $(<"$stamp") == "$(fingerprint)" ]]; }

install() {
    [[ -w $root ]] || fail "$root is read-only. Activate an environment that has Isaac Lab 3.0, or use a writable clone."
    if command -v flock >/dev/null; then
        exec 9<"$root/isaaclab.sh"
        flock --nonblock 9 || { say "Waiting for another install to finish" && flock 9; }
    fi
    if ! is_installed; then
        local python uv
        python=$(find_python)
        find_uv "$python"
        # Without the stamp an install was cut short, and any package in it may be half written.
        # The libraries of the two CUDA versions share files, so removing one would break the other.
        if [[ ! -f $stamp || ! -x $venv/bin/python || $(cat "$venv/.root" 2>/dev/null) != "$root" ||
            $(installed_cuda) != "$cuda" ]]; then
            if [[ -e $venv && ! -f $venv/.root ]] && ! rmdir "$venv" 2>/dev/null; then
                fail "$venv was not made by this script. Activate it if it has Isaac Lab 3.0, or move it away."
            fi
            say "Creating $venv with Python 3.12"
            mkdir -p "$venv"
            echo "$root" >"$venv/.root"
            rm -f "$stamp"
            find "$venv" -mindepth 1 -maxdepth 1 ! -name .root -exec rm -rf {} +
            echo "$cuda" >"$venv/.cuda"
            step "$uv" venv --quiet --allow-existing --no-project --python "$python" "$venv" ||
                fail "Isaac Lab 3.0 needs Python 3.12, and none was found. Install it, and run this again."
        fi
        rm -f "$stamp"
        say "Installing Isaac Lab 3.0 and isaaclab_sapg for CUDA $cuda (8 to 11 GB, a few minutes)"
        # uv splits the value of --overrides at spaces, so it gets a name without the folder.
        step "$uv" pip install --python "$venv/bin/python" --compile-bytecode \
            --directory "$root" "${overrides[@]/#"$root/"/--overrides=}" \
            --requirement "$root/requirements.txt" --editable "$root" ||
            fail "The install failed. Check the network and free disk space, and run this again."
        fingerprint >"$stamp"
        say "Ready"
    fi
    exec 9<&-
}

case $cuda in
13) overrides=() ;;
12) overrides=("$root/requirements-cuda12.txt") ;;
*) fail "SAPG_CUDA must be 12 (NVIDIA drivers before 580) or 13, not '$cuda'." ;;
esac

python=$(active_python)
if [[ -n $python ]]; then
    [[ -z ${SAPG_CUDA:-} ]] ||
        fail "SAPG_CUDA chooses what goes into $venv, but $python has Isaac Lab and would be used. Deactivate it, or unset SAPG_CUDA."
    export PYTHONPATH=$root/source${PYTHONPATH:+:$PYTHONPATH}
else
    is_installed || install
    python=$venv/bin/python
    export VIRTUAL_ENV=$venv PATH=$venv/bin:$PATH
fi

case $1 in
-p | --python) shift ;;
-i | --install)
    [[ $# == 1 ]] || fail "$1 takes no arguments. For an extra, run: $0 -p -m uv pip install '.[physx]'"
    say "isaaclab_sapg runs with $python"
    exit
    ;;
-t | --test) cd "$root" && exec "$python" -m pytest "${@:2}" ;;
-f | --format) cd "$root" && "$python" -m ruff format . && exec "$python" -m ruff check --fix . ;;
-d | --docs) cd "$root" && exec "$python" -m mkdocs build --strict "${@:2}" ;;
*) exec "$python" -m isaaclab "$@" ;;
esac
if [[ ${1:-} == scripts/* && ! -e $1 && -e $root/$1 ]]; then
    set -- "$root/$1" "${@:2}"
fi
exec "$python" "$@"
