# make record-puppet and make record-salt ask a real master for the answers of the
# cases that make test-long checks, and write them in place; see git diff.
# RUN=REGEXP chooses cases by name, and CASES=FILE takes another file of them.

.PHONY: record-puppet record-salt

record-puppet: SET = puppetserver
record-salt: SET = salt

record-puppet record-salt: record-%: need-root
	$(SUDO) lab/install $(SET)
	go build -trimpath -o bin/record ./lab/record
	$(SUDO) bin/record -run '$(value RUN)' $* $(or $(CASES),lab/e2e/testdata/$*-master.jsonl)
