gpu-programs: $(BUILD)/history-load

$(BUILD)/history-load: $(call objects,tests/bench/history_load.cpp) $(CORE)
	$(LINK) $^ $(LIBS) -o $@
