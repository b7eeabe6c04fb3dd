# What tests/gpu/run and tools/bench need besides the product. Each tests/gpu/NAME.cu is a baseline program.
gpu-programs: all $(patsubst tests/gpu/%.cu,$(BUILD)/%,$(wildcard tests/gpu/*.cu))

$(BUILD)/%: tests/gpu/%.cu
	$(NVCC) -O2 $(NVCC_FLAGS) $< -o $@ $(if $(findstring gemm,$*),-lcublas)

gpu-programs: $(BUILD)/meddle.so
$(BUILD)/meddle.so: tests/gpu/meddle.cpp
	$(COMPILE) -fvisibility=default -shared $< -o $@

.PHONY: gpu-programs
