.PHONY: bench-query soak-query record-queries

bench: bench-query

# BENCHFLAGS='-hosts 500' makes a quick run.
bench-query: build
	go run ./lab/bench/query $(BENCHFLAGS)

QUERIES ?= 600

soak: soak-query

soak-query: need-root build
	$(SUDO) lab/install puppetserver
	$(SOAK) -run '^TestQueriesMatchPuppetDB$$' -seed $(SEED) -queries $(QUERIES) $(RECORD_QUERIES)

record-queries:
	$(MAKE) soak-query QUERIES=400 RECORD_QUERIES='-record-queries $(CURDIR)/internal/action/puppet/puppetdb/testdata/recorded.json'
