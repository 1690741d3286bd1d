# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the repository's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

build_dir=${LOOM_BUILD_DIR:-build}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    echo "error: there is no sudo; run this as root, then try again: $*" >&2
    return 1
  fi
}

# Installs those of the named Debian packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "warning: this is not Debian; assuming that the equivalents of these are here: $*" >&2
    return
  fi
  local package missing=()
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) != installed* ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} > 0)); then
    echo "Installing ${missing[*]}" >&2
    # One unreachable source must not stop an installation that the others can serve.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${missing[@]}"
  fi
}

# Passes its arguments to CMake. A folder that is already configured keeps its generator.
configure() {
  CMAKE_GENERATOR=Ninja cmake -S . -B "$build_dir" --log-level=WARNING "$@"
}
