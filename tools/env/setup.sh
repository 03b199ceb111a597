# shellcheck shell=bash
# Sourced by the scripts in tools/. Environments and the compiler cache live in the user's cache
# folder, so that every clone shares them.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/trainhost
batches=${TRAINHOST_BATCHES:-1}
if [[ ${TRAINHOST_CUDA:-0} == 1 ]]; then
  toolchain=cuda preset=pinned-cuda build_dir=${TRAINHOST_BUILD_DIR:-$root/build-cuda}
else
  toolchain=build preset=pinned build_dir=${TRAINHOST_BUILD_DIR:-$root/build}
fi

find_installer() {
  local candidate
  for candidate in micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    command -v "$candidate" && return
  done
  cat >&2 <<'MESSAGE'
trainhost installs its compiler and libraries with micromamba, mamba or conda, and found none.
Micromamba is one file and needs no root. Install it, then run this command again:
  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
MESSAGE
  return 1
}

specification() {
  if [[ $1 == cuda ]]; then
    grep -vE '^  - (libtorch|libparquet|llama.cpp)=' "$root/tools/env/build.yml"
    grep '^  - ' "$root/tools/env/cuda.yml"
  elif [[ $1 == wheel ]]; then
    grep -vE '^  - (libtorch|python|libparquet|llama.cpp|bubblewrap|gtest|openjdk)=' \
      "$root/tools/env/build.yml"
    grep '^  ' "$root/tools/env/wheel.yml"
  else
    cat "$root/tools/env/$1.yml"
  fi
}

# Prints the folder of the environment tools/env/NAME.yml, and installs it if it is not there.
# The folder is named after the file's contents, so that changing a pin gives a new one.
environment() {
  local name=$1 prefix installer
  prefix=$cache/envs/$name-$(specification "$name" | sha256sum | cut -c1-12)
  if [[ ! -e $prefix/.complete ]]; then
    installer=$(find_installer) || return
    mkdir -p "$cache/envs"
    (
      flock 9
      [[ -e $prefix/.complete ]] && exit
      echo "Installing the $name environment into $prefix" >&2
      rm -rf "$prefix"
      specification "$name" >"$prefix.yml"
      # The override lets the CUDA build be installed where there is no GPU.
      CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true CONDA_OVERRIDE_CUDA=13.0 \
        "$installer" env create --quiet --prefix "$prefix" --file "$prefix.yml" </dev/null >&2 &&
        touch "$prefix/.complete"
    ) 9>"$cache/envs/$name.lock" || return
  fi
  echo "$prefix"
}

# A file that includes LibTorch takes up to 2 GB to compile.
build_jobs() {
  local cores gigabytes
  cores=$(nproc)
  gigabytes=$(awk '/MemAvailable/ { print int($2 / 1048576) }' /proc/meminfo)
  echo $((gigabytes < 4 ? 1 : gigabytes / 2 < cores ? gigabytes / 2 : cores))
}

# Runs a command with the build environment's tools and libraries.
in_build_environment() {
  local prefix
  prefix=$(environment "$toolchain") || return
  PATH=$prefix/bin:$PATH TRAINHOST_ENV=$prefix CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root \
    CCACHE_NOHASHDIR=1 "$@"
}

configure() {
  local prefix stamp log
  prefix=$(environment "$toolchain") || return
  stamp="$root $prefix $batches"
  [[ -e $build_dir/build.ninja && $(cat "$build_dir/.configured" 2>/dev/null) == "$stamp" ]] && return
  if ! log=$(in_build_environment cmake -S "$root" -B "$build_dir" --preset "$preset" --fresh \
    -DCMAKE_UNITY_BUILD="$batches" 2>&1); then
    echo "$log" >&2
    return 1
  fi
  echo "$stamp" >"$build_dir/.configured"
}

# Builds the given targets. It prints only to stderr, and nothing if they are up to date.
build() {
  mkdir -p "$build_dir"
  (
    flock 9
    configure || exit
    in_build_environment ninja -C "$build_dir" -j "$(build_jobs)" "$@" 9>&- |
      { grep --line-buffered -vE '^ninja: (Entering directory|no work to do)' || true; }
  ) 9>"$build_dir/.lock" </dev/null >&2
}
