# Installing, and the archive and packages that others install from.
D = $(DESTDIR)
completiondir = $(datadir)/bash-completion/completions
NAMES = $(notdir $(PROGRAMS))
EXAMPLES = $(patsubst conf/%,%,$(shell find conf -type f))
PAGES = $(if $(PROGRAMS),$(filter-out $(if $(MPI_LIBS),,man/gpugate-fabric.1),$(wildcard man/*)),man/spank_gpugate.8)
page_path = $(mandir)/man$(subst .,,$(suffix $(1)))/$(notdir $(1))

# The examples and the manual name the default places.
LOCALISE = sed -e 's|/usr/local/lib/gpugate|$(plugindir)|g; s|/usr/local/share/|$(datadir)/|g; s|/usr/local/bin:|$(bindir):|g' \
	-e 's|/etc/gpugate|$(sysconfdir)/gpugate|g'

# $(call put,MODE,FILE,COMMAND that prints it). It appears whole or not at all: a job may start at any moment, and
# half a plugin would fail it.
define put
@echo 'install $(D)$(2)' && umask 022 && mkdir -p '$(D)$(dir $(2))' && $(3) >'$(D)$(2).new' && \
	chmod $(1) '$(D)$(2).new' && mv -f '$(D)$(2).new' '$(D)$(2)'

endef

install: all
	$(foreach name,$(NAMES),$(call put,755,$(bindir)/$(name),cat $(BUILD)/$(name)))
	$(call put,644,$(plugindir)/spank_gpugate.so,cat $(BUILD)/spank_gpugate.so)
	$(foreach page,$(PAGES),$(call put,644,$(call page_path,$(page)),$(LOCALISE) $(page)))
	$(foreach name,$(NAMES),$(call put,644,$(completiondir)/$(name),cat completion/gpugate.bash))
	$(foreach file,$(if $(PROGRAMS),$(EXAMPLES),plugstack.conf),$(call put,$$([ -x conf/$(file) ] && echo 755 || echo 644),$(datadir)/gpugate/$(file),$(LOCALISE) conf/$(file)))

# The config and the ledger are the site's, and stay.
uninstall:
	@DESTDIR='$(D)' sh packaging/warn-if-enabled '$(plugindir)/spank_gpugate.so'
	@rm -fv $(foreach file,$(addprefix $(bindir)/,$(NAMES)) $(addprefix $(completiondir)/,$(NAMES)) \
		$(plugindir)/spank_gpugate.so $(foreach page,$(PAGES),$(call page_path,$(page))) \
		$(addprefix $(datadir)/gpugate/,$(EXAMPLES)),'$(D)$(file)')
	@for folder in '$(D)$(plugindir)' '$(D)$(datadir)/gpugate'; do [ ! -d "$$folder" ] || find "$$folder" -type d -empty -delete; done

# The last commit, with `configure` made, so that building it needs no autoconf.
DIST = gpugate-$(VERSION)
dist:
	@git ls-files --error-unmatch VERSION >/dev/null 2>&1 || { echo 'make dist needs a git checkout' >&2; exit 2; }
	@git diff --quiet HEAD || echo 'make dist leaves out what is not committed' >&2
	rm -rf $(BUILD)/$(DIST) && mkdir -p $(BUILD)/$(DIST)
	git archive HEAD | tar -x -C $(BUILD)/$(DIST)
	cd $(BUILD)/$(DIST) && autoconf && rm -rf autom4te.cache
	tar -C $(BUILD) --sort=name --owner=0 --group=0 --mode=u+rw,go=u-w --mtime=@$$(git log -1 --format=%ct) -czf $(DIST).tar.gz $(DIST)
	rm -rf $(BUILD)/$(DIST)

# Both build from that archive, with the toolkit and the Slurm that this tree was configured for.
PACKAGES = $(abspath $(BUILD))/packages
deb: dist
	rm -rf $(PACKAGES)/$(DIST) && mkdir -p $(PACKAGES) && tar -xzf $(DIST).tar.gz -C $(PACKAGES)
	cd $(PACKAGES)/$(DIST) && env -u MAKEFLAGS -u MAKELEVEL CONFIGURE_FLAGS='$(LOCATIONS)' CUDA_ARCHS='$(CUDA_ARCHS)' \
		DEB_BUILD_PROFILES='$(if $(MPI_LIBS),,pkg.gpugate.nompi) $(if $(NVCC),,pkg.gpugate.nocuda)' dpkg-buildpackage -b -us -uc
	rm -rf $(PACKAGES)/$(DIST)

rpm: dist
	env -u MAKEFLAGS -u MAKELEVEL CUDA_ARCHS='$(CUDA_ARCHS)' rpmbuild -tb $(DIST).tar.gz --define '_topdir $(PACKAGES)' \
		--define 'slurm_release $(SLURM_RELEASE)' --define 'configure_flags %{nil}$(LOCATIONS)' \
		$(if $(MPI_LIBS),,--without mpi) $(if $(NVCC),,--without cuda) $(RPM_FLAGS)

.PHONY: install uninstall dist deb rpm
