# `make rpm` builds this. By hand: rpmbuild -tb gpugate-VERSION.tar.gz [--without mpi] [--without cuda]
#   [--define 'configure_flags --with-cuda=DIR']
%bcond_without cuda
%bcond_without mpi

# Slurm loads only a plugin that was built for its release. 22.05 is followed by nothing before 22.06.
%{!?slurm_release: %global slurm_release %(rpm -q --qf '%%{VERSION}' slurm-devel 2>/dev/null | grep -oE '^[0-9]+[.][0-9]+' || echo 0)}
%global after_slurm %(echo %{slurm_release} | awk '{ printf "%%.2f", $1 + 0.01 }')
# One plugstack.conf serves a whole cluster, so the plugin's path is the same on every architecture.
%global plugindir %{_prefix}/lib/gpugate

Name:           gpugate
Version:        0.1.0
Release:        1.slurm%{slurm_release}%{?dist}
Summary:        GPU checker that keeps Slurm jobs off broken NVIDIA GPUs
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc-c++ >= 11, make, slurm-devel, libconfig-devel, fmt-devel, json-devel
%if %{with cuda}
BuildRequires:  sqlite-devel, cli11-devel
%if %{with mpi}
BuildRequires:  openmpi-devel
%endif
%endif
Requires:       %{name}-plugin = %{version}-%{release}

%description
Tests the hardware's own error reports, all free memory, NCCL on every pair of
GPUs and all-reduce bandwidth, and keeps a history by serial number. With its
plugin it drains a node that fails, and requeues the job.

%package plugin
Summary:        Slurm plugin that tests a job's GPUs before it starts
Requires:       slurm >= %{slurm_release}
Conflicts:      slurm >= %{after_slurm}

%description plugin
The SPANK plugin of gpugate. A login node needs only this package. It does
nothing until it is named in Slurm's plugstack.conf.

%package fabric
Summary:        MPI program that finds the bad node in a GPU allocation
Requires:       %{name} = %{version}-%{release}

%description fabric
Runs NCCL across the nodes of an allocation, under srun or mpirun, and names
the node or network adapter that is slow, hangs or corrupts data.

%prep
%setup -q

%build
%{?set_build_flags}
PATH=$PATH:%{_libdir}/openmpi/bin
./configure --prefix=%{_prefix} --sysconfdir=%{_sysconfdir} %{?configure_flags} \
    %{?with_mpi:--with-mpi} %{!?with_mpi:--without-mpi} %{!?with_cuda:--without-cuda}
grep -qx 'SLURM_RELEASE = %{slurm_release}' config.mk || { echo "the headers are not those of Slurm %{slurm_release}" >&2; exit 1; }
%make_build

%install
%make_install
install -t %{buildroot}%{plugindir} packaging/warn-if-enabled
%if %{with cuda}
install -D -m 644 conf/gpugate.conf %{buildroot}%{_sysconfdir}/gpugate/gpugate.conf
%endif

%preun plugin
[ "$1" != 0 ] || %{plugindir}/warn-if-enabled %{plugindir}/spank_gpugate.so

%files plugin
%license LICENSE
%{plugindir}
%dir %{_datadir}/gpugate
%{_datadir}/gpugate/plugstack.conf
%{_mandir}/man8/*

%if %{with cuda}
%files
%doc README.md docs
%dir %{_sysconfdir}/gpugate
%config(noreplace) %{_sysconfdir}/gpugate/gpugate.conf
%{_bindir}/gpugate
%{_datadir}/bash-completion/completions/gpugate
%{_datadir}/gpugate/*
%exclude %{_datadir}/gpugate/plugstack.conf
%{_mandir}/man[15]/*

%if %{with mpi}
%exclude %{_mandir}/man1/gpugate-fabric.1*

%files fabric
%{_bindir}/gpugate-fabric
%{_datadir}/bash-completion/completions/gpugate-fabric
%{_mandir}/man1/gpugate-fabric.1*
%endif
%endif
