package puppet

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestCheckFindsEachUseOfAMaster(t *testing.T) {
	const (
		site, class, erb = "manifests/site.pp", "modules/m/manifests/a.pp", "modules/m/templates/t.erb"
		data             = "data/common.yaml"
	)
	type files = map[string]string
	for name, test := range map[string]struct {
		files files
		want  string // the line and the first word of each warning
	}{
		"bare names":             {files{site: `$a = "${servername} ${serverip}"` + "\nnotice($a, $serverip6)"}, "1 serverip, 1 servername, 2 serverip6"},
		"after a # in a string":  {files{site: "# it's\n$a = \"# by ${::servername}\n# ${server_facts['serverip']}\" # $::serverip6"}, "2 servername, 3 serverip"},
		"in a heredoc":           {files{site: "$a = @(\"END\")\n  # it's by ${::servername}\n  | END\n# $::serverip\n$b = $a =~ /'/ # $::serverip"}, "2 servername"},
		"comments":               {files{site: "/* generate('/x')\n$::servername */", erb: "<%# @servername\n@serverip %> @servername <%% @serverip %> <% # @serverip %>"}, ""},
		"data":                   {files{data: "# %{::serverip6}\na: 'm=%{::servername} %{server_facts.serverip}'\nb: [{c: '%{servername}'}]"}, "2 serverip, 2 servername, 3 servername"},
		"sources in data":        {files{data: "a: puppet://puppet/modules/m/x\nb: puppet:///private/x\nc: puppet:///modules/m/x"}, "1 puppet://puppet, 2 the"},
		"text in data":           {files{data: `a: "$servername generate('/x') %{lookup('servername')} %{facts.servername}"`}, ""},
		"a hierarchy":            {files{"hiera.yaml": "version: 5\nhierarchy: [{name: n, path: '%{::servername}.yaml'}]"}, "2 servername"},
		"secrets":                {files{"../../secrets/common.yaml": "a: '%{::servername}'"}, "1 servername"},
		"variables in ERB":       {files{erb: "# <%= @servername %>\n<%= scope['serverip'] %>\n<%= scope.lookupvar('::serverip6') %>\n<%= @server_facts['serverip'] %>"}, "1 servername, 2 serverip, 3 serverip6, 4 serverip"},
		"calls in ERB":           {files{erb: "<%= scope.call_function('generate', ['/x']) %>\n<%= scope.function_generate(['/x']) %>\n<%= scope.function_file(['/y']) %>"}, "1 generate, 2 generate, 3 /y"},
		"methods":                {files{site: "$a = '/x'.generate\n$b = $c.generate('-f')\n$d = '/y'.file\n$e = $q.puppetdb_query"}, "1 generate, 2 generate, 3 /y, 4 puppetdb_query"},
		"paths":                  {files{site: "$p = '/x'\n$a = [file($p), file('/y'), file('/z')]\n$b = file(\n'/w')\n$c = template(\"${p}/t\")"}, "2 /x, 2 /y, 2 /z, 4 /w, 5 /x"},
		"settings":               {files{site: "$a = \"${settings::environmentpath} $::settings::certname\"", data: "\na: '%{settings::confdir}'"}, "1 settings::certname, 1 settings::environmentpath, 2 settings::confdir"},
		"what ran on hosts":      {files{site: "$a = Deferred('generate', ['/x'])\nfile { '/y': }\n$p = 'm/x'\n$b = file($p)", erb: "<%= JSON.generate(@a) %>"}, ""},
		"other settings":         {files{site: "$a = [$settings::storeconfigs, $m::settings::port]"}, ""},
		"a parameter":            {files{class: "class m::a (\n  Optional[String] $servername,\n) { notice($servername) }", erb: "<%= @servername %>"}, ""},
		"a parameter's default":  {files{class: "class m::a ($server = $servername) {}"}, "1 servername"},
		"a lambda's parameter":   {files{class: "$a.each |$servername| { notice($servername) }"}, ""},
		"an inherited variable":  {files{class: "class m::a inherits m { notice($servername) }", "modules/m/manifests/init.pp": "class m { $servername = 1 }"}, ""},
		"a node's variable":      {files{site: "node default { $servername = 1 }", class: "notice($servername)"}, ""},
		"another class's own":    {files{class: "notice($servername)", "modules/m/manifests/init.pp": "class m ($servername = 1) {}"}, "1 servername"},
		"a fact that stands in":  {files{site: "notice($servername)", "../../site.yaml": "- {hosts: all, puppet: {facts: {servername: x}}}"}, ""},
		"another module's names": {files{erb: "<%= @servername %>", "modules/n/manifests/init.pp": "class n ($servername) {}"}, "1 servername"},
	} {
		t.Run(name, func(t *testing.T) {
			all := files{"envs/production/hiera.yaml": "version: 5"}
			for file, text := range test.files {
				all[path.Join("envs/production", file)] = text
			}
			errs, warnings := newBench(t, "{code: envs/production}", all).lint()
			var got []string
			for _, m := range regexp.MustCompile(`:(\d+): (\S+)`).FindAllStringSubmatch(warnings, -1) {
				got = append(got, m[1]+" "+m[2])
			}
			slices.Sort(got)
			if errs != "" || strings.Join(got, ", ") != test.want {
				t.Errorf("got the errors %q and the warnings %q, want %q", errs, warnings, test.want)
			}
		})
	}
}
