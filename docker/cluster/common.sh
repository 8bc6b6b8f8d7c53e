# shellcheck shell=bash
# Sourced by the scripts in this folder that run before a job does.

cluster=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
root=$(dirname "$(dirname "$cluster")")
site=${SAPG_SITE:-$cluster/site.sh}

fail() {
    echo "error: $*" >&2
    exit 2
}

[[ -f $site && -d $root/source ]] || fail "There is no site file $site, or this is not a whole clone."
# shellcheck source=docker/cluster/site.sh
source "$site"
for setting in IMAGE SNAPSHOTS CACHE; do
    [[ ${!setting:-} == /* ]] || fail "$setting in $site must be an absolute path."
done
