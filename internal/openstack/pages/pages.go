// Package pages reads OpenStack's paged collections.
package pages

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
)

// maxPages bounds a collection whose links never end.
const maxPages = 10_000

// All returns every item of the collection called name, or an error. A reply
// that lacks the collection is an error, not an empty list. get fetches one
// page, counted from 1, and decodes it into reply.
//
// Only the query of a link to the next page is followed: a service behind a
// proxy often has the wrong idea of its own address, and the token must not go there.
func All[T any](name string, first url.Values, get func(page int, query url.Values, reply any) error) ([]T, error) {
	var all []T
	query, seen := first, map[string]bool{}
	for page := 1; page <= maxPages; page++ {
		if seen[query.Encode()] {
			return nil, fmt.Errorf("the pages of %s go round in a circle", name)
		}
		seen[query.Encode()] = true
		var reply map[string]json.RawMessage
		if err := get(page, query, &reply); err != nil {
			return nil, err
		}
		var items []T
		err := json.Unmarshal(reply[name], &items)
		if err != nil || items == nil {
			return nil, fmt.Errorf("page %d is not a list of %s", page, name)
		}
		all = append(all, items...)
		next, err := nextLink(reply, name)
		if err != nil {
			return nil, fmt.Errorf("page %d of the %s has a broken link to the next: %w", page, name, err)
		} else if next == nil {
			return all, nil
		}
		query = url.Values{}
		maps.Copy(query, first) // a link may leave out the filters
		maps.Copy(query, next.Query())
	}
	return nil, fmt.Errorf("the list of %s has more than %d pages", name, maxPages)
}

// nextLink reads Nova's and Neutron's NAME_links, Glance's next or Keystone's links.
func nextLink(reply map[string]json.RawMessage, name string) (*url.URL, error) {
	var links []struct{ Rel, Href string }
	var glance string
	var keystone struct{ Next string }
	for key, into := range map[string]any{name + "_links": &links, "next": &glance, "links": &keystone} {
		if text := reply[key]; text != nil {
			if err := json.Unmarshal(text, into); err != nil {
				return nil, err
			}
		}
	}
	next := cmp.Or(glance, keystone.Next)
	for _, link := range links {
		if link.Rel == "next" {
			next = link.Href
		}
	}
	if next == "" {
		return nil, nil
	}
	return url.Parse(next)
}
