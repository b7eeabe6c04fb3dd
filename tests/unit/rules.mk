$(BUILD)/unit-tests: $(call objects,tests/unit/*.cpp) $(CORE)
	$(LINK) $^ $(LIBS) $(shell pkg-config --libs check) -o $@
