include $(wildcard tests/*/rules.mk)

# Tests run the kernels' bodies on the host, and those read a buffer as whatever type they need.
$(BUILD)/tests/%.o: private COMPILE += -fno-strict-aliasing

test-programs: all sim $(BUILD)/unit-tests

check: test-programs
	BUILD=$(abspath $(BUILD)) tests/run

.PHONY: test-programs check
