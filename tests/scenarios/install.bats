#!/usr/bin/env bats
# `make install` and `uninstall`, and what configure finds and refuses. tests/release/packages installs for real.
bats_require_minimum_version 1.5.0
load ../helpers

setup() {
    STAGE="$BATS_TEST_TMPDIR/a stage"
    cd "$BATS_TEST_TMPDIR" || return
}

# Without `all`: the other tests are running what it would rebuild.
staged() { env -u MAKEFLAGS make --silent -C "$TOP" -o all BUILD="$BUILD" DESTDIR="$STAGE" prefix=/opt/g sysconfdir=/opt/etc "$@"; }

@test "install stays under the prefix, is readable by all, and its examples name the installed places" {
    (umask 077 && staged install)
    [ "$(find "$STAGE" -mindepth 1 -maxdepth 2 -printf "%P ")" = "opt opt/g " ]
    "$STAGE/opt/g/bin/gpugate" --version | grep -F "$(<"$TOP/VERSION")"
    [ -z "$(find "$STAGE/opt" ! -perm -o+r -o -perm /go+w)" ]
    [ -x "$STAGE/opt/g/share/gpugate/health-check" ]
    [ -s "$STAGE/opt/g/share/bash-completion/completions/gpugate" ]
    cmp "$STAGE$(awk '$1 == "required" { print $2 }' "$STAGE/opt/g/share/gpugate/plugstack.conf")" "$BUILD/spank_gpugate.so"
    grep -F /opt/etc/gpugate/gpugate.conf "$STAGE/opt/g/share/man/man5/gpugate.conf.5"
}

@test "uninstall removes what install put there, and nothing of the site's" {
    staged install
    echo 'level = "quick";' >"$STAGE/opt/g/share/gpugate/profiles/ours.conf"
    run -0 staged uninstall
    [[ $output != *"still requires"* ]]
    [ "$(find "$STAGE" ! -type d -printf %f)" = ours.conf ]
}

@test "uninstall warns while Slurm still requires the plugin" {
    mkdir -p "$STAGE/etc/slurm/plugstack.conf.d"
    echo "required /opt/g/lib/gpugate/spank_gpugate.so" >"$STAGE/etc/slurm/plugstack.conf.d/gpugate.conf"
    run -0 staged uninstall
    [[ $output == *"plugstack.conf.d/gpugate.conf still requires the plugin"* ]]
}

@test "the packages have the version in VERSION" {
    version=$(<"$TOP/VERSION")
    [[ $(head -n 1 "$TOP/debian/changelog") == "gpugate ($version) "* ]]
    [ "$(awk '$1 == "Version:" { print $2 }' "$TOP/packaging/gpugate.spec")" = "$version" ]
}

@test "configure names a folder that is wrong, rather than take another Slurm or toolkit" {
    cp -R "$TOP"/{configure.ac,config.mk.in,VERSION,src} .
    autoconf
    run -1 ./configure --with-slurm="$PWD"
    [[ $output == *"$PWD/include/slurm/spank.h is missing"* ]]
    run -1 ./configure --with-nccl=/no/such
    [[ $output == *"/no/such is not a folder"* ]]
    run -1 ./configure --with-cuda=cuda
    [[ $output == *"give the full path of cuda"* ]]
}

@test "configure takes the headers and the release of the Slurm that it is given" {
    cp -R "$TOP"/{configure.ac,config.mk.in,VERSION,src} .
    autoconf
    mkdir -p ours/include/slurm
    touch ours/include/slurm/spank.h
    echo '#define SLURM_VERSION_NUMBER 0x630203' >ours/include/slurm/slurm_version.h
    ./configure --without-cuda --with-slurm="$PWD/ours"
    grep -xF "SLURM_CPPFLAGS = -isystem $PWD/ours/include" config.mk
    grep -xF "SLURM_RELEASE = 99.02" config.mk
}

@test "configure finds the toolkit behind an nvcc that is only a script" {
    cp -R "$TOP"/{configure.ac,config.mk.in,VERSION,src} .
    autoconf
    mkdir bin
    printf '#!/bin/sh\nexec %s "$@"\n' "$(sed -n 's/^NVCC = //p' "$TOP/config.mk")" >bin/nvcc
    chmod +x bin/nvcc
    read -ra locations < <(grep -oE -- '--with-(nvml|nccl|slurm)=[^ ]+' "$TOP/config.mk" | xargs)
    PATH=$PWD/bin:$PATH ./configure --without-mpi "${locations[@]}"
    grep -x "NVCC = $PWD/bin/nvcc" config.mk
}
