# shellcheck shell=bash
# Sourced by the scripts in this folder that run before a job does.

cluster=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=$(dirname "$(dirname "$cluster")")
site=${SAPG_SITE:-$cluster/site.sh}

fail() {
    echo "error: $*" >&2
    exit 2
}

[[ -d $root/source ]] || fail "$root is not a whole clone."
[[ -f $site || -z ${SAPG_SITE:-} ]] || fail "SAPG_SITE names $site, and there is no such file."
# shellcheck source=docker/cluster/defaults.sh
source "$cluster/defaults.sh"
# shellcheck source=/dev/null
[[ ! -f $site ]] || source "$site"
for setting in IMAGE SNAPSHOTS CACHE; do
    [[ ${!setting:-} == /* ]] || fail "$setting in $site must be an absolute path."
done
