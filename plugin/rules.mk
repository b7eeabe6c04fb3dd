# Without CUDA, as for a login node, the library is made of the parts that need none.
PLUGIN_CORE = $(if $(NVCC),$(CORE),$(BUILD)/libgpugate-host.a)
$(BUILD)/libgpugate-host.a: $(call objects,$(foreach part,common config host report slurm,src/$(part)/*.cpp))
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/spank_gpugate.so: $(call objects,plugin/*.cpp) $(PLUGIN_CORE) plugin/exports.map
	$(LINK) -shared -Wl,--version-script=plugin/exports.map $(filter-out %.map,$^) -lconfig -lfmt -o $@

all: $(BUILD)/spank_gpugate.so
