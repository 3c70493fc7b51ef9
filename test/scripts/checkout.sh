#!/bin/bash
# checkout.sh COMMIT FOLDER puts the files of a released commit into a new folder.
set -euo pipefail
repo=$(cd "$(dirname "$0")/../.." && pwd)
git -C "$repo" cat-file -e "$1^{commit}" || { echo "missing: the commit $1: run git fetch --unshallow" >&2; exit 1; }
mkdir "$2"
git -C "$repo" archive "$1" | tar -x -C "$2"
