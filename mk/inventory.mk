.PHONY: bench-inventory

# BENCHFLAGS='-hosts 1000 -runs 1' makes a quick run.
bench-inventory: need-root build
	$(SUDO) lab/install bench
	go run ./lab/bench/inventory $(BENCHFLAGS)
