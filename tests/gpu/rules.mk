# What tests/gpu/run and tools/bench need besides the product. Each tests/gpu/NAME.cu is a baseline program.
gpu-programs: all $(patsubst tests/gpu/%.cu,$(BUILD)/%,$(wildcard tests/gpu/*.cu))

$(BUILD)/%: tests/gpu/%.cu
	$(NVCC) -O2 $(NVCC_FLAGS) $< -o $@ $(if $(findstring gemm,$*),-lcublas)

GPU_PRELOADS = $(BUILD)/meddle.so $(BUILD)/in_turn.so
gpu-programs: $(GPU_PRELOADS)
$(GPU_PRELOADS): $(BUILD)/%.so: tests/gpu/%.cpp
	$(COMPILE) -fvisibility=default -shared $< -o $@

.PHONY: gpu-programs
