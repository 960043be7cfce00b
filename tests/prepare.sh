# shellcheck shell=bash
# Gets a machine ready for the tests and linters. Source it from the repository's top.

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
scratch=$(mktemp -d)
private_engine=
postgres_folder=

clean_up() {
    if [[ -n $postgres_folder ]]; then
        tests/postgres crash "$postgres_folder" || true
        rm -rf "$postgres_folder"
    fi
    if [[ -n $private_engine ]]; then
        as_root kill "$(cat "$scratch/docker.pid")" && wait "$private_engine"
        as_root rm -rf "$scratch"
    fi
    rm -rf "$scratch"
}
trap clean_up EXIT

as_root() {
    if [[ $EUID -eq 0 ]]; then "$@"; else sudo --non-interactive "$@"; fi
}

# Each argument is PROGRAM_OR_PATH=PACKAGE. What cannot be installed is left for the tests to report.
install_missing() {
    local need packages=()
    for need in "$@"; do
        [[ -e ${need%%=*} ]] || command -v "${need%%=*}" >/dev/null || packages+=("${need#*=}")
    done
    ((${#packages[@]})) || return 0
    echo "Installing: ${packages[*]}"
    command -v apt-get >/dev/null && as_root true || return 0
    as_root apt-get update -qq >/dev/null || true
    local install=(env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends)
    as_root "${install[@]}" "${packages[@]}" >/dev/null && return 0
    # One package that this distribution lacks must not cost the others.
    for need in "${packages[@]}"; do
        as_root "${install[@]}" "$need" >/dev/null || true
    done
}

# Uses the engine that answers, or starts a private one that touches no network of the machine's.
ensure_docker() {
    docker info >/dev/null 2>&1 && return 0
    install_missing dockerd=docker.io docker=docker-cli
    docker info >/dev/null 2>&1 && return 0
    command -v dockerd >/dev/null && as_root true || return 1
    echo "Starting a private Docker engine"
    export DOCKER_HOST=unix://$scratch/docker.sock
    echo '{}' >"$scratch/daemon.json"
    install_missing ip=iproute2
    as_root unshare --net sh -c 'ip link set lo up && exec dockerd "$@"' - \
        --config-file "$scratch/daemon.json" --host "$DOCKER_HOST" --group "$(id -gn)" \
        --data-root "$scratch/data" --exec-root "$scratch/exec" --pidfile "$scratch/docker.pid" \
        --bridge none --iptables=false >"$scratch/docker.log" 2>&1 &
    private_engine=$!
    for _ in {1..60}; do
        docker info >/dev/null 2>&1 && return 0
        kill -0 "$private_engine" 2>/dev/null || break
        sleep 0.5
    done
    tail -n 5 "$scratch/docker.log" >&2
    private_engine=
    return 1
}

# Starts the server that the store's tests make their databases on.
ensure_postgres() {
    install_missing "$(echo /usr/lib/postgresql/*/bin/initdb | cut -d ' ' -f 1)=postgresql" psql=postgresql-client
    postgres_folder=$(mktemp -d)
    TESTS_POSTGRES=$(tests/postgres start "$postgres_folder") && export TESTS_POSTGRES
}

# Puts cosign on PATH, from conda-forge if there is a micromamba, and otherwise from the distribution.
ensure_cosign() {
    export PATH=$PATH:$target/cosign/bin
    if ! command -v cosign >/dev/null && command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$target/cosign" --channel conda-forge cosign >/dev/null || true
    fi
    install_missing cosign=cosign
}

# Installs the runtime of Microsoft's Kusto parser from conda-forge, and names its folder in TESTS_DOTNET.
ensure_dotnet() {
    if [[ ! -d $target/dotnet/lib/dotnet ]] && command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$target/dotnet" --channel conda-forge dotnet-runtime=10 >/dev/null ||
            true
    fi
    [[ ! -d $target/dotnet/lib/dotnet ]] || export TESTS_DOTNET=$target/dotnet
}

# Installs OpenSearch from conda-forge, and names its folder in TESTS_OPENSEARCH.
ensure_opensearch() {
    command -v micromamba >/dev/null || return 0
    # Root's tests run it as `nobody`, who may not be able to reach the target folder.
    chmod o+x "$scratch"
    micromamba create --yes --quiet --prefix "$scratch/opensearch" --channel conda-forge opensearch=3.5.0 >/dev/null ||
        return 0
    # The package leaves out this empty folder, and only its owner can make it.
    mkdir -p "$scratch/opensearch/libexec/opensearch/plugins"
    export TESTS_OPENSEARCH=$scratch/opensearch
}

# Puts Kubernetes, etcd and Helm from conda-forge on PATH. Later releases refuse a machine with cgroup v1.
ensure_kubernetes() {
    export PATH=$PATH:$target/kubernetes/bin
    if [[ ! -x $target/kubernetes/bin/helm ]] && command -v micromamba >/dev/null; then
        micromamba create --yes --quiet --prefix "$target/kubernetes" --channel conda-forge \
            kubernetes-{server,node,client}=1.34.3 etcd=3.4.16 kubernetes-helm=4.2.0 >/dev/null || true
    fi
    install_missing containerd=containerd /usr/lib/cni/ptp=containernetworking-plugins /usr/sbin/iptables=iptables
}

# Puts the pinned Python tools on PATH.
ensure_python() {
    local venv=$target/python requirements=tests/playbooks/requirements.txt
    if ! cmp -s "$requirements" "$venv/requirements.txt"; then
        python3 -c 'import ensurepip' 2>/dev/null || install_missing /nonexistent=python3-venv
        python3 -m venv --clear "$venv" && "$venv/bin/pip" install --quiet -r "$requirements" || return 1
        cp "$requirements" "$venv"
    fi
    export PATH=$venv/bin:$PATH PYTHONDONTWRITEBYTECODE=1
}
