AC_INIT([gpugate], m4_esyscmd_s([cat VERSION]))
AC_CONFIG_SRCDIR([src/cli/main.cpp])
: "${CXXFLAGS=-O2}"
AC_PROG_CXX
# One config path on every node, whatever the prefix, unless --sysconfdir says otherwise.
AS_IF([test "$sysconfdir" = '${prefix}/etc'], [sysconfdir=/etc])
AC_LANG([C++])

AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda=DIR], [the CUDA Toolkit; "no" builds only the plugin, for login nodes])])
AC_ARG_WITH([nvml], [AS_HELP_STRING([--with-nvml=DIR], [where include/nvml.h is, if not in the toolkit])])
AC_ARG_WITH([nccl], [AS_HELP_STRING([--with-nccl=DIR], [where include/nccl.h is, if not in the toolkit])])
AC_ARG_WITH([slurm], [AS_HELP_STRING([--with-slurm=DIR], [where include/slurm/spank.h is])])
AC_ARG_WITH([mpi], [AS_HELP_STRING([--without-mpi], [do not build gpugate-fabric])])
AC_ARG_VAR([CUDA_ARCHS], [GPU architectures to compile for, such as "80 90"; by default all that nvcc knows])

dnl NEED_HEADER(HEADER, FLAGS, WHAT TO INSTALL)
AC_DEFUN([NEED_HEADER], [
    AC_MSG_CHECKING([for $1])
    saved_flags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS -std=c++20 $2"
    AC_PREPROC_IFELSE([AC_LANG_SOURCE([[#include <$1>]])], [AC_MSG_RESULT([yes])], [AC_MSG_ERROR([$1 is missing: $3])])
    CPPFLAGS=$saved_flags])

AS_CASE([$with_slurm], [/*], [SLURM_CPPFLAGS="-isystem $with_slurm/include"])
NEED_HEADER([slurm/spank.h], [$SLURM_CPPFLAGS], [install libslurm-dev or give --with-slurm=DIR])
NEED_HEADER([libconfig.h], [], [install libconfig-dev])
NEED_HEADER([fmt/core.h], [], [install libfmt-dev])
NEED_HEADER([nlohmann/json.hpp], [], [install nlohmann-json3-dev])

AS_IF([test "$with_cuda" != no], [
    NEED_HEADER([sqlite3.h], [], [install libsqlite3-dev])
    NEED_HEADER([CLI/CLI.hpp], [], [install libcli11-dev])
    AS_CASE([$with_cuda], [/*], [nvcc_path=$with_cuda/bin], [nvcc_path=$PATH:/usr/local/cuda/bin])
    AC_PATH_PROG([NVCC], [nvcc], [], [$nvcc_path])
    AS_IF([test -z "$NVCC"], [AC_MSG_ERROR([nvcc is missing: install the CUDA Toolkit or give --with-cuda=DIR])])
    # nvcc is asked where its headers are, since the one on PATH may be a script that runs another.
    folders=$("$NVCC" --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^#\$ INCLUDES=.*"-I\(@<:@^"@:>@*\)".*/\1/p')
    for home in "$with_cuda" "$with_nvml" "$with_nccl"; do
        AS_CASE([$home], [/usr], [], [/*], [folders="$folders $home/include $home/targets/*/include"])
    done
    for folder in $folders; do
        folder=$(cd "$folder" 2>/dev/null && pwd -P) || continue
        AS_CASE(["$CUDA_CPPFLAGS /usr/include "], [*" $folder "*], [], [CUDA_CPPFLAGS="$CUDA_CPPFLAGS -isystem $folder"])
    done
    NEED_HEADER([cuda.h], [$CUDA_CPPFLAGS], [install the CUDA Toolkit or give --with-cuda=DIR])
    NEED_HEADER([nvml.h], [$CUDA_CPPFLAGS], [install cuda-nvml-dev or give --with-nvml=DIR])
    NEED_HEADER([nccl.h], [$CUDA_CPPFLAGS], [install libnccl-dev or give --with-nccl=DIR])
    : "${CUDA_ARCHS:=$("$NVCC" --list-gpu-arch | sed 's/compute_//' | sort -n | tr '\n' ' ')}"

    AS_IF([test "$with_mpi" != no], [AC_PATH_PROG([MPICXX], [mpicxx])])
    AS_IF([test -n "$MPICXX"], [
        MPI_CPPFLAGS="-DOMPI_SKIP_MPICXX $("$MPICXX" --showme:compile | sed 's/-I/-isystem /g')"
        MPI_LIBS=$("$MPICXX" --showme:link | sed 's/-lmpi_cxx//')
    ], [test "$with_mpi" = yes], [AC_MSG_ERROR([mpicxx is missing: install libopenmpi-dev])])
])

AC_SUBST([SLURM_CPPFLAGS])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([MPI_CPPFLAGS])
AC_SUBST([MPI_LIBS])
AC_CONFIG_FILES([config.mk])
AC_OUTPUT
