#!/usr/bin/env bash
# Run the tests with Windows' Python and torch, under Wine. The arguments go to pytest.
# It needs x86-64 Linux with wine and micromamba. The first run installs into $WINDOWS_FOLDER.
set -euo pipefail
project=$(realpath "$(dirname "$0")/../..")
folder=${WINDOWS_FOLDER:-${XDG_CACHE_HOME:-$HOME/.cache}/d2l-softmax-windows}
python=3.14 # the newest that conda-forge has for Windows
packages=$folder/python/Lib/site-packages

for program in wine micromamba; do
    command -v $program > /dev/null || { echo "test-windows needs $program" >&2; exit 2; }
done

export WINEPREFIX=$folder/wine WINEDEBUG=-all LANG=C.UTF-8
export WINEPATH="Z:$folder/python;Z:$folder/python/Library/bin"
# No offers to install Mono or a browser, and no debugger. Microsoft's C++ runtime comes before
# Wine's, in which some of torch's exceptions end the process.
export WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe=;ucrtbase,vcruntime140,vcruntime140_1,msvcp140=n,b'
export KMP_AFFINITY=disabled # or OpenMP asks for the NUMA layout, which Wine 8 cannot give

windows_python() { # Wine's console wants a pipe
    wine "$folder/python/python.exe" "$@" < /dev/null 2>&1 | cat
}

windows_wheels() {
    python3 -m pip install --quiet --no-compile --upgrade --target "$packages" \
        --platform win_amd64 --python-version $python --only-binary :all: "$@"
}

requirements() { # the project's and the tests', apart from those that are named below
    sed -n '1,/^lint/s/^ *"\(.*>=.*\)",$/\1/p' "$project/pyproject.toml" | grep -Ev '^(torch|hypothesis)'
}

if ! cmp -s <(requirements) "$folder/installed"; then
    rm -rf "$folder/python"
    micromamba create --quiet --yes --root-prefix "$folder/mamba" --prefix "$folder/python" \
        --platform win-64 --channel conda-forge python=$python pip ucrt vc14_runtime
    # Wine 8 lacks the functions behind these two, and Python does without them.
    rm "$folder/python/DLLs/_wmi.pyd"
    echo 'import _winapi; vars(_winapi).pop("CopyFile2", None)' > "$packages/wine.pth"
    # pip chooses dependencies as for Linux, so those of torch and of Windows are named here.
    windows_wheels --no-deps torch torchvision
    # Later releases of the last two need a DLL that Wine 8 lacks.
    windows_wheels $(requirements) sympy networkx jinja2 fsspec typing-extensions setuptools \
        colorama tzdata jsonschema==4.17.3 hypothesis==6.140.0
    WINEDLLOVERRIDES='mscoree,mshtml=' wine winecfg -v win10 < /dev/null
    requirements > "$folder/installed"
fi

# A copy, so that Windows' build files stay out of the project.
rm -rf "$folder/project"
mkdir "$folder/project"
(cd "$project" && git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$folder/project")
cd "$folder/project"
windows_python -m pip install --quiet --no-index --no-build-isolation --no-deps \
    --ignore-requires-python --editable .
windows_python -m pytest "$@"
