# shellcheck shell=bash disable=SC2034
# Source this for `install_packages`, and for the Debian 12 packages that each script needs.

run_packages=(
  g++ meson ninja-build pkg-config libdpdk-dev librte-net-memif23 librte-net-af-packet23 librte-mempool-ring23
  libisal-dev libcli11-dev libboost-dev libfmt-dev libspdlog-dev nlohmann-json3-dev libpcap-dev libnl-route-3-dev
  libibverbs-dev librdmacm-dev ibverbs-providers libtomlplusplus-dev prometheus-cpp-dev
  libkainjow-mustache-dev libjs-chart.js libarchive-dev liburing-dev nettle-dev
)
packaging_packages=("${run_packages[@]}" libopenmpi-dev dpkg-dev patchelf valgrind)
test_packages=(
  "${packaging_packages[@]}" libgtest-dev libgmock-dev librapidcheck-dev python3-pytest python3-scapy tshark iproute2
  iputils-ping ethtool qemu-system-x86 busybox-static cpio kmod xz-utils ibverbs-utils rdmacm-utils perftest
  ucx-utils libfabric-bin fio openmpi-bin python3-mpi4py python3-pyverbs procps chromium groff-base tcpdump xxd time
  zstd lz4 bzip2 nvme-cli e2fsprogs python3-pip python3-setuptools python3-wheel
)
application_packages=(hpcc lammps gromacs openfoam openmpi-bin)
full_test_packages=(
  "${application_packages[@]}" mpich libmpich-dev libfabric-dev libgloo-dev tgt open-iscsi iverilog make autoconf automake
  libtool
)
# From conda-forge, because Debian 12 has older ones, or none.
conda_packages=(rdma-core=65 mpich=5.0 ucx=1.22 libfabric=2.6 cocotb=2.0)
perf_packages=(
  "${run_packages[@]}" python3-matplotlib iperf3 sockperf valgrind iproute2 perftest ibverbs-utils ucx-utils procps tshark
  time qemu-system-x86 busybox-static kmod xz-utils libopenmpi-dev openmpi-bin fio
)
lint_packages=("${test_packages[@]}" git clang-format-19 clang-tidy-19 shellcheck flake8 mypy)
fuzz_packages=("${test_packages[@]}" clang-19 libclang-rt-19-dev llvm-19)

fail() {
  echo "$0: $*" >&2
  exit 1
}

# usage: install_packages PACKAGE...
# Silent when all are there. It leaves standard input and output to the program that the script goes on to run.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "$0: this is not Debian, so going on as if these packages' equivalents are installed: $*" >&2
    return
  fi
  local installed package missing=() as_root=()
  installed=$(dpkg-query --show --showformat='${db:Status-Status}:${Package} ' "$@" 2>/dev/null) || true
  for package; do
    [[ " $installed" == *" installed:$package "* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local by_hand="as root, run: apt-get install ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "packages are missing, and there is no sudo; $by_hand"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  # One unreachable package source fails the update, but need not fail the installation.
  # shellcheck disable=SC2016
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive sh -c \
    'apt-get -qq update; apt-get -qq -o DPkg::Lock::Timeout=120 install --no-install-recommends "$@"' \
    sh "${missing[@]}" </dev/null >&2 ||
    fail "could not install the missing packages, whose names are Debian 12's; $by_hand"
}

# Prints where `install_conda_packages` puts them. All clones share it, and root's is one that other users can read.
conda_folder() {
  local cache=${XDG_CACHE_HOME:-$HOME/.cache} IFS=_
  ((EUID != 0)) || cache=/var/cache
  echo "$cache/uroce/conda/${conda_packages[*]//=/-}"
}

# Without micromamba it only warns, and the tests that need these packages are skipped.
install_conda_packages() {
  local folder
  folder=$(conda_folder)
  [[ ! -e $folder/complete ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "$0: micromamba is not on the PATH, so conda-forge's ${conda_packages[*]} will not be tested;" \
      "install micromamba, and run this again" >&2
    return
  fi
  echo "Installing conda-forge's ${conda_packages[*]} in $folder" >&2
  (
    umask 022
    mkdir -p "${folder%/*}" && exec 9>"$folder.lock" && flock 9 || exit
    [[ ! -e $folder/complete ]] || exit 0
    rm -rf "$folder"
    micromamba create --quiet --yes --root-prefix "${folder%/*}/root" --prefix "$folder" --override-channels \
      --channel conda-forge "${conda_packages[@]}" </dev/null >&2 && touch "$folder/complete"
  ) || fail "micromamba could not install ${conda_packages[*]}"
}
