package queries

import (
	"fmt"
	"slices"
	"strings"
)

// pql spells an AST as PQL, if PQL has a way to say it.
func (g *Generator) pql(ast list) (string, bool) {
	const none = "\x00"
	var spell func(node any) string
	all := func(nodes list, separator string) string {
		var parts []string
		for _, node := range nodes {
			parts = append(parts, spell(node))
		}
		return strings.Join(parts, separator)
	}
	literal := func(v any) string {
		if text, ok := v.(string); ok && g.oneIn(2) && !strings.HasSuffix(text, `\`) {
			return "'" + strings.ReplaceAll(text, "'", `\'`) + "'"
		}
		return string(mustJSON(v))
	}
	spell = func(node any) string {
		n, ok := node.(list)
		if !ok {
			return fmt.Sprint(node, pick(g, " ", " ", "\n", strings.Repeat(" ", strings.Count(fmt.Sprint(node), `"`))))
		}
		switch op := n[0]; op {
		case "from":
			if len(n) > 2 && n[2].(list)[0] == "extract" {
				extract := n[2].(list)
				return fmt.Sprintf("%s[%s] { %s }", n[1], all(extract[1].(list), ", "), all(slices.Concat(extract[2:], n[3:]), " "))
			}
			return fmt.Sprintf("%s { %s }", n[1], all(n[2:], " "))
		case "function":
			return "count(" + all(n[2:], "") + ")"
		case "group_by":
			return "group by " + all(n[1:], ", ")
		case "order_by":
			return "order by " + all(n[1].(list), ", ")
		case "limit", "offset":
			return all(n, " ")
		case "and", "or":
			return "(" + all(n[1:], fmt.Sprintf(" %s ", op)) + " )"
		case "not":
			if inner := n[1].(list); inner[0] == "=" || inner[0] == "~" {
				return spell(list{"!" + inner[0].(string), inner[1], inner[2]})
			}
			return "!" + spell(n[1])
		case "subquery":
			return fmt.Sprintf("%s { %s }", n[1], spell(n[2]))
		case "null?":
			return spell(n[1]) + map[any]string{true: " is null", false: " is not null"}[n[2]]
		case "in":
			if names, several := n[1].(list); several && names[0] != "fact" {
				return "[" + all(names, ", ") + "] in " + spell(n[2])
			}
			return all(n[1:], " in ")
		case "array":
			return literal(n[1])
		case "=", "!=", "~", "!~", "~>", "<", "<=", ">", ">=":
			return fmt.Sprint(spell(n[1]), op, " ", literal(n[2]))
		case "extract", "fact", "node", "parameter":
			return none
		}
		return all(n, " ") // a field and its direction
	}
	text := spell(ast)
	return text, !strings.Contains(text, none)
}
