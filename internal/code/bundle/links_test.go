package bundle

import (
	"os"
	"strings"
	"testing"
)

func TestALinkOutOfTheTreeShipsItsTarget(t *testing.T) {
	dir, opts := site(t, map[string]string{
		"code/data": "-> ../hieradata", "hieradata/common.yaml": "common", "hieradata/alias.yaml": "-> common.yaml",
		"hieradata/shared.yaml": "-> ../shared.yaml", "shared.yaml": "shared", "hieradata/back": "-> ../code/site.pp", "hieradata/key": "private",
		"code/site.pp": "site", "code/inner": "-> site.pp", "code/through": "-> data/../shared.yaml", "code/.#site.pp": "-> root@bastion.1",
		"stdlib/lib/f.rb": "function", "stdlib/.git/config": "", "stdlib/spec/fixtures/modules/stdlib": "-> /home/someone/stdlib",
		"code/secrets": "-> ../vault", "vault/a.yaml": "private",
	})
	write(t, dir, map[string]string{"code/modules/stdlib": "-> " + dir + "/stdlib", "code/modules/own": "-> " + dir + "/code/site.pp"})
	opts.Private = []string{dir + "/hieradata/key", dir + "/code/secrets"}
	s := take(t, opts)
	equal(t, files(t, s), ".#site.pp@ data/alias.yaml@ data/back@ data/common.yaml data/shared.yaml inner@ modules/own@ "+
		"modules/stdlib/lib/f.rb modules/stdlib/spec/fixtures/modules/stdlib@ secrets@ site.pp through")
	for name, want := range map[string]string{"data/alias.yaml": "common", "data/back": "site", "modules/own": "site", "through": "shared"} {
		equal(t, read(t, s, "code/"+name), want)
	}
	equal(t, s.Warnings, nil)
	write(t, dir, map[string]string{"hieradata/common.yaml": "edited"})
	equal(t, tree{}.apply(t, take(t, opts), s.Hash), []string{"code/data/common.yaml"})
}

func TestALentLinkCountsAsItsTarget(t *testing.T) {
	dir, opts := site(t, map[string]string{
		"code/site.pp": "the ref's", "code/data": "-> ../live/data", "code/key": "-> ../live/key", "code/gone": "-> ../live/gone",
		"live/site.pp": "live", "live/data/a.yaml": "restricted", "live/data/back": "-> ../site.pp", "live/key": "private",
	})
	if err := os.Chmod(dir+"/live/data", 0o700); err != nil {
		t.Fatal(err)
	}
	opts.Private, opts.Lent = []string{dir + "/live/key"}, []string{dir + "/code/data", dir + "/code/key", dir + "/code/gone"}
	s := take(t, opts)
	equal(t, files(t, s), "data/a.yaml data/back@ site.pp")
	equal(t, read(t, s, "code/data/back"), "the ref's")
}

func TestALinkAmongAModulesFilesMayBeMeantForTheHost(t *testing.T) {
	dir, opts := site(t, map[string]string{
		"motd": "the bastion's", "code/m/files/masked": "-> /dev/null", "code/m/files/host": "-> /etc/only/on/hosts", "code/m/files/near": "-> ../../../motd",
	})
	write(t, dir, map[string]string{"code/m/files/both": "-> " + dir + "/motd"})
	s := take(t, opts)
	equal(t, files(t, s), "m/files/both@ m/files/host@ m/files/masked@ m/files/near")
	equal(t, len(s.Warnings) == 1 && strings.Contains(s.Warnings[0], "files/both links to"), true)

	opts.Sources[0].ServesTargets = true
	s = take(t, opts)
	equal(t, files(t, s), "m/files/both m/files/masked@ m/files/near")
	equal(t, len(s.Warnings) == 1 && strings.Contains(s.Warnings[0], "files/host links to"), true)
}

func TestLinksThatCannotShipAreRefused(t *testing.T) {
	for target, want := range map[string]string{
		"../missing": "the bastion does not have", "..": "holds the code itself", "../pillar": "is private", "../pillar/deep/a": "is private",
		"../pillar.bak": "is private", "secrets/a": "is private", "../code/secrets": "is private", "../repo/.git/config": "is private",
		"../shut/open": "other users may not read", "../etc": "other users may not read", "../large": "pass the limit",
	} {
		dir, opts := site(t, map[string]string{
			"code/data": "-> " + target, "code/secrets/a": "", "pillar/deep/a": "", "pillar.bak/a": "", "repo/.git/config": "", "shut/open": "", "etc/shadow": "", "large": "",
		})
		must(t, os.Chmod(dir+"/shut", 0o700))
		must(t, os.Chmod(dir+"/etc/shadow", 0o640))
		must(t, os.Truncate(dir+"/large", maxLinkedBytes+1))
		opts.Private = []string{dir + "/pillar", dir + "/code/secrets"}
		refused(t, opts, dir+"/code/data")
		refused(t, opts, want)
	}
}

func TestATargetNeedBeNoMoreOpenThanTheCode(t *testing.T) {
	dir, opts := site(t, map[string]string{"code/data": "-> ../data", "data/a": ""})
	shell(t, dir, "chmod -R o-rwx .")
	equal(t, files(t, take(t, opts)), "data/a")
}
