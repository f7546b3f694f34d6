#!/usr/bin/env bash
# Runs a built kit on the CPU, as its host would: another Python, an empty home, no PyAV and no network.
# Arguments: the archive, the stand-in host's Python, a folder for the results, then options for the kit.
set -euo pipefail
archive=$(realpath "$1")
python=$(realpath --no-symlinks "$2")
out=$(realpath --canonicalize-missing "$3")
compile=$(realpath "$(dirname "$0")/../../tests/kernels/compile_for_sm90.py")
shift 3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

offline() {
    unshare --net --map-root-user sh -c 'ip link set lo up && exec "$@"' sh \
        env --ignore-environment HOME="$scratch" PATH=/usr/bin:/bin "$@"
}

offline "$python" -c '
from importlib.util import find_spec
assert not any(map(find_spec, ["av", "aratlive", "pydantic"])), "This Python has more than the host has."'
tar --extract --file "$archive"
offline "$python" gpu-kit --rehearse --processes 2 --out "$out" "$@"
echo "Bytes of shared memory for each kernel, compiled for an H100 by the host's Triton:"
offline PYTHONPATH=gpu-kit/unpacked/site ARATLIVE_CACHE_DIR=gpu-kit/unpacked/cache "$python" "$compile"
