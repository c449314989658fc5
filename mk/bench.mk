# make bench prints the tables of docs/performance.md. Run it on an idle machine.

.PHONY: bench bench-ssh bench-compile bench-one soak soak-refs

bench:
	$(MAKE) bench-ssh bench-compile bench-inventory bench-facts bench-reclass bench-salt bench-copy bench-one soak

bench-ssh: need-root build
	$(SUDO) lab/install bench
	CGO_ENABLED=0 go build -trimpath -o bin/floor ./lab/bench/floor
	CGO_ENABLED=0 go build -trimpath -o bin/bench-ssh ./lab/bench/ssh
	$(SUDO) bin/bench-ssh $(BENCHFLAGS)

# BENCHFLAGS='-hosts 2 -rounds 1 -host-rounds 1 -warm 20s -simulated 100' makes a quick run, and -parts chooses among the tables.
bench-compile: need-root build
	$(SUDO) lab/install puppetserver octocatalog
	go build -trimpath -o bin/bench-compile ./lab/bench/compile
	$(SUDO) bin/bench-compile $(BENCHFLAGS)

SEED ?= 1
RUNS ?= 200
ROUNDS ?= 1000
EDITS ?= 200
BRANCHES ?= 200

SOAK = go test -tags lab,soak -exec '$(SUDO) env BRIDGE=$(CURDIR)/bin/bridge' -count 1 -timeout 2h -v ./lab/e2e

bench-one: need-root build
	$(SUDO) lab/install test
	$(SOAK) -run '^(TestOneHostCostsOneHost|TestManyPlaybooksCostLittleMoreThanOne)$$' -parallel 1

# Each soak has a process of its own, since the first counts its goroutines.
soak: need-root build
	$(SUDO) lab/install test
	$(SOAK) -run '^TestSoak$$' -seed $(SEED) -runs $(RUNS)
	$(SOAK) -run '^TestSoakOfOperations$$' -seed $(SEED) -rounds $(ROUNDS)
	$(SOAK) -run '^TestSoakOfLockOuts$$' -seed $(SEED) -parallel 2
	$(SOAK) -run '^TestChangedNeverMisses$$' -seed $(SEED) -edits $(EDITS)

soak: soak-refs

soak-refs: need-root build
	$(SUDO) lab/install test
	$(SOAK) -timeout 4h -run '^TestARefIsTheWholeRef$$' -seed $(SEED) -branches $(BRANCHES)
