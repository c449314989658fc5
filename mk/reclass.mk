.PHONY: bench-reclass

# BENCHFLAGS='-nodes 20' makes a quick run.
bench-reclass: need-root
	$(SUDO) lab/bench/reclass/install
	go run ./lab/bench/reclass $(BENCHFLAGS)
