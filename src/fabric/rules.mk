ifneq ($(and $(MPI_LIBS),$(NVCC)),)
PROGRAMS += $(BUILD)/gpugate-fabric
all: $(BUILD)/gpugate-fabric

$(BUILD)/gpugate-fabric: $(FABRIC_OBJECTS) $(CORE)
	$(LINK) $^ $(LIBS) $(MPI_LIBS) -o $@
endif
