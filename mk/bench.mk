# make bench prints the tables of docs/performance.md. Run it on an idle machine.

.PHONY: bench bench-ssh soak

bench:
	$(MAKE) bench-ssh bench-inventory bench-facts bench-reclass bench-salt soak

bench-ssh: need-root build
	$(SUDO) lab/install bench
	CGO_ENABLED=0 go build -trimpath -o bin/floor ./lab/bench/floor
	CGO_ENABLED=0 go build -trimpath -o bin/bench-ssh ./lab/bench/ssh
	$(SUDO) bin/bench-ssh $(BENCHFLAGS)

SEED ?= 1
RUNS ?= 200
ROUNDS ?= 1000

soak: need-root build
	$(SUDO) lab/install test
	go test -tags lab,soak -exec '$(SUDO) env BRIDGE=$(CURDIR)/bin/bridge' -count 1 -timeout 60m -v -run TestSoak ./lab/e2e -seed $(SEED) -runs $(RUNS) -rounds $(ROUNDS)
