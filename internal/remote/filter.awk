# Compares two dumps of the packet filter: the saved one, and then the current one. For each table
# that differs it prints "filter WHAT", and writes to folder/WHAT the input that puts it back. It
# prints "limited" if the filter limits the rate of connections.
#
# Unless all is set, the rules of programs such as Docker and fail2ban are left as they are,
# apart from a new ban of the bastion, whose address is in peer.
# A dump is the output of each tool after a line "tool NAME".

function theirs(name) { return !all && tolower(name) ~ /^(docker|f2b-|fail2ban|kube-|cni-|cali-|libvirt|netavark|crowdsec|sshguard)/ }

function names_peer(text, words, i) {
	for (i = split(text, words, /[ \t,{}\/]+/); i > 0; i--) if (peer != "" && words[i] == peer) return 1
}

function is_their_rule(i) {
	if (theirs($1 == "-A" ? $2 : substr($1, 2))) return 1
	for (i = 3; i < NF; i++) {
		if ($i == "-j" && theirs($(i + 1))) return 1
		if (!all && $i ~ /^-[io]$/ && $2 !~ /PUT$/ && $(i + 1) ~ /^(docker0|br-[0-9a-f]+)$/) return 1
	}
}

function can_refuse_tcp(rule) {
	gsub(/"[^"]*"|[ -]with icmp.*/, "", rule)
	return rule !~ /[ \t](icmp|icmpv6|ipv6-icmp)[ \t]|-j (NF)?LOG/ && (rule !~ /[ \t]log([ \t]|$)/ || rule ~ /[ \t](accept|drop|reject|jump|goto)([ \t]|$)/)
}

function open_table(name) {
	table = name
	if (!(table in tool_of)) tables[++count] = table
	tool_of[table] = tool
	has[side, table] = 1
}

function read_nft() {
	if ($1 == "table") open_table("the nft table " $2 " " $3)
	if ($1 == "table" && theirs($3)) foreign[table] = 1
	if ($1 == "chain" && theirs($2)) their_chain[table] = 1
	if ($1 == "type" && $3 == "hook" && $4 != "forward") hooked[table, $2 == "nat" ? "nat" : "filter"] = 1
	text[side, table] = text[side, table] $0 "\n"
	if (names_peer($0)) bans[side, table] = 1
	# The elements of such a set come and go by themselves.
	if ($1 == "set" || $1 == "map" || $1 == "meter" || $1 == "chain") changing = $1 == "meter"
	if ($1 == "timeout" || $1 == "flags" && /dynamic|timeout/) changing = 1
	if (changing && $1 == "elements") skipping = 1
	if (!skipping) own[side, table] = own[side, table] $0 "\n"
	if (/}/) skipping = 0
}

function read_iptables(kind) {
	if (/^\*/) {
		open_table("the " tool " table " substr($1, 2))
		if (through_nft) nft_name[table] = "the nft table " (tool ~ /6/ ? "ip6 " : "ip ") substr($1, 2)
		if (through_nft && !mixed[side, tool, substr($1, 2)]) covered[side, nft_name[table]] = 1
		return
	}
	if (!/^(:|-A )/) return
	kind = /^:/ ? "chains" : "rules"
	if (/^:/) $0 = $1 " " $2
	seen[side, table, $0] = 1
	if (kind == "rules") rules[side, table, ++rule_count[side, table]] = $0
	if (is_their_rule() && (seen[1, table, $0] || !names_peer($0))) {
		others[side, table, kind] = others[side, table, kind] $0 "\n"
		is_others[table, $0] = 1
	} else if (/^:/ && $2 != "-") {
		policy[side, table, $1] = $2
	} else {
		mine[side, table, kind] = mine[side, table, kind] $0 "\n"
	}
}

function policies(side, table, chains, i, from, out) {
	for (i = split(":PREROUTING :INPUT :FORWARD :OUTPUT :POSTROUTING", chains); i > 0; i--) {
		if (!((1, table, chains[i]) in policy) && !((2, table, chains[i]) in policy)) continue
		# Docker sets that policy.
		from = chains[i] == ":FORWARD" && others[2, table, "chains"] ~ /DOCKER/ ? 2 : side
		out = out chains[i] " " ((from, table, chains[i]) in policy ? policy[from, table, chains[i]] : "ACCEPT") "\n"
	}
	return out
}

function is_native(side, table) { return has[side, table] && !covered[side, table] }

function differs(table) {
	if (tool_of[table] != "nft") {
		if (is_native(1, nft_name[table])) return 0
		return policies(1, table) mine[1, table, "chains"] mine[1, table, "rules"] != policies(2, table) mine[2, table, "chains"] mine[2, table, "rules"]
	}
	# A table that only forwards, or only translates for Docker, cannot shut a login out.
	if (foreign[table] || !all && !hooked[table, "filter"] && (their_chain[table] || !hooked[table, "nat"])) return is_native(2, table) && bans[2, table] && !bans[1, table]
	return (is_native(1, table) ? own[1, table] : "") != (is_native(2, table) ? own[2, table] : "")
}

function was_flushed(table) {
	if (tool_of[table] == "nft") return is_native(1, table) && !has[2, table]
	return has[1, table] && !is_native(1, nft_name[table]) && (!has[2, table] || written[nft_name[table]])
}

# Reports whether a rule jumps to a chain that has come with the change.
function leads_nowhere(table, rule, words, i) {
	for (i = split(rule, words); i > 1; i--) if (words[i - 1] ~ /^-[jg]$/) return seen[2, table, ":" words[i] " -"] && !seen[1, table, ":" words[i] " -"] && !theirs(words[i])
}

# Returns the saved rules in their order, with the others' chains as they are now, and their new rules first.
function merged(table, i, rule, words, out) {
	for (i = 1; i <= rule_count[2, table]; i++) {
		split(rule = rules[2, table, i], words)
		if (is_others[table, rule] && (theirs(words[2]) || !seen[1, table, rule]) && !leads_nowhere(table, rule)) out = out rule "\n"
	}
	for (i = 1; i <= rule_count[1, table]; i++) {
		split(rule = rules[1, table, i], words)
		if (!is_others[table, rule] || !theirs(words[2]) && seen[2, table, rule]) out = out rule "\n"
	}
	return others[2, table, "chains"] mine[1, table, "chains"] out
}

function as_saved(table, i, out) {
	for (i = 1; i <= rule_count[1, table]; i++) out = out rules[1, table, i] "\n"
	return others[1, table, "chains"] mine[1, table, "chains"] out
}

function write(table, file, name, words) {
	file = folder "/" table
	written[table] = 1
	print "filter", table
	if (tool_of[table] == "nft") {
		name = substr(table, 9)
		printf "%s\ndelete %s\n%s", name, name, (is_native(1, table) ? text[1, table] : "") >file
	} else {
		split(table, words)
		printf "*%s\n%s%sCOMMIT\n", words[4], policies(1, table), (others[2, table, "chains"] == "" ? as_saved(table) : merged(table)) >file
	}
	close(file)
}

FNR == 1 { side++ }
$1 == "tool" { tool = $2; through_nft = 0; next }
/^#/ && /nf_tables/ { through_nft = 1 }
/^#/ && $2 == "Table" && /incompatible/ { mixed[side, tool, substr($3, 2, length($3) - 2)] = 1 }
/^[ \t]*#/ { next }
side == 2 && /-m (recent|limit|hashlimit|connlimit)|limit rate|ct count/ && can_refuse_tcp($0) { limited = 1 }
tool == "nft" { read_nft(); next }
{ read_iptables() }

END {
	for (i = 1; i <= count; i++) if (differs(tables[i])) any = differing[i] = 1
	# If the change emptied the whole filter, the other programs' tables are put back too.
	for (i = 1; i <= count; i++) if (tool_of[tables[i]] == "nft" && (differing[i] || any && was_flushed(tables[i]))) write(tables[i])
	for (i = 1; i <= count; i++) if (tool_of[tables[i]] != "nft" && (differing[i] || any && was_flushed(tables[i]))) write(tables[i])
	if (limited) print "limited"
}
