include $(wildcard tests/*/rules.mk)

test-programs: all sim $(BUILD)/unit-tests

check: test-programs
	BUILD=$(abspath $(BUILD)) tests/run

.PHONY: test-programs check
