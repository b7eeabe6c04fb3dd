#!/usr/bin/env bats
# Each way to install gpugate, from a clone that is gone by the time a job is gated. Run tests/release/packages.
bats_require_minimum_version 1.5.0
load ../slurm/cluster

setup_file() {
    [ -n "${GPUGATE_THROWAWAY_ROOT:-}" ] || { echo "this installs packages: run tests/release/packages" && return 1; }
    export ORIGIN=$BATS_FILE_TMPDIR/origin.git
    git init -q --bare "$ORIGIN"
    git --git-dir="$ORIGIN" --work-tree="$TOP" -C "$TOP" add -A
    git --git-dir="$ORIGIN" --work-tree="$TOP" -c user.name=test -c user.email=test@localhost commit -qm "The tree under test"
}

setup() {
    # The tree's own build is only there for the simulator.
    PATH=/usr/local/bin:/usr/sbin:/usr/bin
    CLONE=$BATS_TEST_TMPDIR/clone
    cd "$BATS_TEST_TMPDIR" || return
    VERSION=$(<"$TOP/VERSION")
}

teardown() {
    [ -z "${CLUSTER:-}" ] || { cluster_logs; cluster_down; }
    dpkg --purge gpugate-fabric gpugate gpugate-plugin 2>/dev/null
    rm -rf /etc/gpugate /etc/slurm/plugstack.conf /opt/gpugate
}

# build TARGET [CONFIGURE_OPTION...]
build() {
    local headers=()
    [ ! -d "$TOP/.deps" ] || headers=(--with-nvml="$TOP/.deps" --with-nccl="$TOP/.deps")
    git clone -q "file://$ORIGIN" "$CLONE"
    (cd "$CLONE" && autoconf && ./configure --quiet "${headers[@]}" "${@:2}")
    make --silent -C "$CLONE" -j"$(nproc)" "$1"
}

# gates_a_job EXAMPLE_PLUGSTACK CONFIG: with the installed example's line, so with every path at its default.
gates_a_job() {
    [ ! -e "$CLONE" ]
    cluster_up --nodes 2 --plugin "$(awk '$1 == "required" { print $2 }' "$1")"
    rm "$CLUSTER"/bin/gpugate* "$CLUSTER/lib/plugin.so"
    cp "$1" "$CLUSTER/plugstack.conf"
    install -D -m 644 "$CLUSTER/gpugate.conf" "$2"
    cluster_node n1 'gpus = 2; faults = ( { kind = "bad-memory"; gpus = [1]; } );'
    # shellcheck disable=SC2016 # the job expands it
    job=$(submit --gres=gpu:2 -o job.out --open-mode=append --wrap 'echo $SLURMD_NODENAME')
    eventually job_is "$job" COMPLETED
    [ "$(<"$CLUSTER/work/job.out")" = n2 ]
    is_drained n1
    [[ $(node_reason n1) == *1650000000001*memory* ]]
}

# What Slurm, systemd or cron would act on.
switches() { find /etc/slurm /etc/cron* /etc/systemd /lib/systemd /etc/init.d -type f -exec md5sum {} + 2>/dev/null | sort; }

@test "installed from a clone, without MPI, it gates a job" {
    build install --prefix=/opt/gpugate --sysconfdir=/opt/gpugate/etc --without-mpi
    rm -rf "$CLONE"
    [ "$(ls /opt/gpugate/bin)" = gpugate ]
    gates_a_job /opt/gpugate/share/gpugate/plugstack.conf /opt/gpugate/etc/gpugate/gpugate.conf
}

@test "a login node's package holds only the plugin, and its srun knows --gpu-check" {
    build deb --without-cuda
    packages=("$CLONE"/build/packages/*.deb)
    [[ ${packages[*]} != *gpugate_* && ${packages[*]} != *fabric* ]]
    lintian --fail-on error "$CLONE"/build/packages/*.changes >&3
    dpkg -i "$CLONE"/build/packages/gpugate-plugin_*.deb
    rm -rf "$CLONE"
    cluster_up --nodes 1 --plugin /usr/lib/gpugate/spank_gpugate.so
    cp /usr/share/gpugate/plugstack.conf "$CLUSTER"
    run -0 as_user srun --help
    [[ $output == *--gpu-check=LEVEL* ]]
}

@test "the Debian packages pass lintian, enable nothing, gate a job, and keep the config" {
    build deb
    mv "$CLONE"/build/packages/* .
    rm -rf "$CLONE"
    lintian --fail-on error ./*.changes >&3
    [[ $(dpkg-deb -f gpugate-plugin_*.deb Depends) == *"plugins (>= 22.05~)"*"plugins (<< 22.06~)"* ]]
    before=$(switches)
    dpkg -i gpugate{,-plugin,-fabric}_"$VERSION"+slurm22.05_*.deb
    [ "$(switches)" = "$before" ]
    gpugate-fabric --help
    gates_a_job /usr/share/gpugate/plugstack.conf /etc/gpugate/gpugate.conf

    # The next version, with another default config.
    for package in gpugate gpugate-plugin gpugate-fabric; do
        dpkg-deb -R "$package"_*.deb "$package"
        sed -i 's/+slurm22.05/.1&/' "$package/DEBIAN/control"
        [ "$package" != gpugate ] || echo '# new' >>gpugate/etc/gpugate/gpugate.conf
        dpkg-deb -b "$package" "next-$package.deb"
    done
    dpkg -i --force-confdef next-*.deb
    [ "$(dpkg-query -W -f '${Version}' gpugate)" = "$VERSION.1+slurm22.05" ]
    cmp /etc/gpugate/gpugate.conf "$CLUSTER/gpugate.conf"

    cp /usr/share/gpugate/plugstack.conf /etc/slurm
    run -0 env -u SLURM_CONF dpkg --remove gpugate-fabric gpugate gpugate-plugin
    [[ $output == *"/etc/slurm/plugstack.conf still requires the plugin"* ]]
    cmp /etc/gpugate/gpugate.conf "$CLUSTER/gpugate.conf"
}

# Debian has rpm, but its packages are not in rpm's database: hence --nodeps.
@test "the RPMs are tied to their Slurm, gate a job, and keep the config" {
    RPM_FLAGS=--nodeps build rpm
    mv "$CLONE"/build/packages/RPMS/*/*.rpm .
    rm -rf "$CLONE"
    rpm -qp --requires gpugate-plugin-"$VERSION"-*.rpm | grep -x 'slurm >= 22.05'
    rpm -qp --conflicts gpugate-plugin-"$VERSION"-*.rpm | grep -x 'slurm >= 22.06'
    rpm=(rpm --dbpath "$PWD/database" --nodeps)
    before=$(switches)
    "${rpm[@]}" --force-debian -i gpugate{,-plugin,-fabric}-"$VERSION"-1.slurm22.05.*.rpm
    [ "$(switches)" = "$before" ]
    gpugate-fabric --help
    gates_a_job /usr/share/gpugate/plugstack.conf /etc/gpugate/gpugate.conf

    [ "$(rpm -qp --qf '[%{FILENAMES} %{FILEFLAGS:fflags}\n]' gpugate-"$VERSION"-*.rpm | grep '^/etc/.*conf')" = "/etc/gpugate/gpugate.conf cn" ]
    "${rpm[@]}" --force-debian -U --replacepkgs gpugate-"$VERSION"-*.rpm
    cmp /etc/gpugate/gpugate.conf "$CLUSTER/gpugate.conf"
    "${rpm[@]}" --force-debian -e gpugate{,-plugin,-fabric}
    [ ! -e /usr/lib/gpugate ]
}
