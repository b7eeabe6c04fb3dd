$(BUILD)/spank_empty.so: $(call objects,tests/slurm/empty_plugin.cpp)
	$(LINK) -shared $^ -o $@

gpu-programs test-programs: $(BUILD)/spank_empty.so

# The parts of the plugin that call nothing of Slurm's have unit tests. They need the library after them again.
$(BUILD)/unit-tests: $(call objects,plugin/attempt.cpp plugin/job_files.cpp)
$(BUILD)/unit-tests: private LIBS += $(CORE)
