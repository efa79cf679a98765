# shellcheck shell=bash
# Shared by the scripts here: moves to the project's root, installs packages, and waits for a
# server to start.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

build_packages=(
  g++ cmake ninja-build ccache pkg-config
  libgrpc++-dev libprotobuf-dev protobuf-compiler protobuf-compiler-grpc
  librocksdb-dev libspdlog-dev libfmt-dev libcli11-dev nlohmann-json3-dev libxxhash-dev
  libabsl-dev libjemalloc-dev libedit-dev libsimdjson-dev libssl-dev prometheus-cpp-dev
  libtomlplusplus-dev zlib1g-dev libutfcpp-dev libicu-dev
)
# Boost's packages conflict with each other, and any of them will do.
[[ -e /usr/include/boost/version.hpp ]] || build_packages+=(libboost-dev)

update_package_lists() {
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -q </dev/null >&2
}

# Installs those of the named packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here. Make sure that your system's equivalents of these are installed:" >&2
    echo "  $*" >&2
    return
  fi

  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  # One unreachable third-party source should not stop the installation.
  update_package_lists || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qy --no-install-recommends "${missing[@]}" </dev/null >&2 ||
    die "could not install ${missing[*]}"
}

# Installs what the programs need to build, and any further packages named.
install_build_packages() {
  install_packages "${build_packages[@]}" "$@"
  install_libraft
}

# Debian 12's own libraft is too old, so there it comes from the backports. apt sees those through
# a list of sources of our own, and the system's stay as they are.
install_libraft() {
  local version=0.22.1 candidate release mirror state as_root=()
  pkg-config --atleast-version $version raft 2>/dev/null && return
  if ! command -v apt-get >/dev/null; then
    install_packages "libraft-dev ($version)"
    return
  fi

  update_package_lists || true
  candidate=$(LC_ALL=C apt-cache policy libraft-dev | sed -n 's/^  Candidate: \([0-9]\)/\1/p')
  if dpkg --compare-versions "$candidate" ge $version; then
    install_packages libraft-dev
    return
  fi

  ((EUID == 0)) || as_root=(sudo)
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  # shellcheck disable=SC2016  # apt expands it.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' "Codename: $release" | sed -n 1p)
  [[ -n $mirror ]] || die "this system has no package of libraft $version; install it by hand"

  state=$(mktemp -d)
  chmod 755 "$state"  # apt downloads as a user of its own.
  mkdir -p "$state/lists/partial"
  echo "deb $mirror $release-backports main" >"$state/sources.list"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -q
    -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$state/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
  echo "Installing libraft-dev from $release-backports" >&2
  { "${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends -t "$release-backports" libraft-dev; } \
    </dev/null >&2 || true
  "${as_root[@]}" rm -rf "$state"
  pkg-config --atleast-version $version raft ||
    die "could not install libraft-dev $version from $release-backports"
}

# Installs what the tests need too, and any further packages named.
install_test_packages() {
  install_build_packages libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev libtbb-dev "$@"
}

# Installs Node, unless it is at hand, and the locked packages of examples/node.
install_node_packages() {
  local lock=examples/node/package-lock.json installed=examples/node/node_modules/.installed-lock
  { command -v node && command -v npm; } >/dev/null || install_packages nodejs npm
  cmp -s $lock $installed && return
  npm --prefix examples/node ci --include=dev --no-audit --no-fund </dev/null >&2 ||
    die "npm could not install the packages of examples/node"
  cp $lock $installed
}

# Installs what is missing, and builds those two into build/bin/.
build_server_and_shell() {
  install_build_packages
  mkdir -p build
  cmake --preset release </dev/null >build/configure.log || die "see build/configure.log"
  cmake --build --preset release --target baton-server baton --parallel "$(nproc)" </dev/null >&2
}

# unpack_tool PROGRAM PACKAGE... puts the first of those packages that exists under build/tools/,
# unless the program is at hand. Installing a server's package would also start the server.
unpack_tool() {
  local program=$1 tools=$PWD/build/tools package
  shift
  PATH=$PATH:/usr/sbin:$tools/usr/bin:$tools/usr/sbin command -v "$program" >/dev/null && return
  mkdir -p "$tools"
  for package; do
    (cd "$tools" && apt-get download -qq "$package" && dpkg-deb -x "$package"_*.deb . &&
      rm "$package"_*.deb) </dev/null 2>/dev/null && return
  done
  return 1
}

# await_address PID LOG sets `address` once that server listens, and fails if it exits first.
await_address() {
  address=
  while [[ -z $address ]]; do
    kill -0 "$1" 2>/dev/null || return
    sleep 0.1
    address=$(sed -n 's/.* listening on \([^"]*\).*/\1/p' "$2")  # The log may be JSON.
  done
}
