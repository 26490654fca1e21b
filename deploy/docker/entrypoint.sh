#!/bin/sh
# Numba will not read a cache that it cannot write, so the image's kernels are copied to the volume.
# Kernels for a CPU unlike the builder's are added to that copy, and last until the next image.
set -eu
shipped="$(dirname "$0")/kernels"
if ! cmp -s "$shipped/built" "$NUMBA_CACHE_DIR/built"; then
    rm -rf "$NUMBA_CACHE_DIR" "$NUMBA_CACHE_DIR.partial"
    cp -R "$shipped" "$NUMBA_CACHE_DIR.partial"
    mv "$NUMBA_CACHE_DIR.partial" "$NUMBA_CACHE_DIR"
fi
exec "$@"
