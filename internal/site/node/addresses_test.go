package node

import (
	"slices"
	"strings"
	"testing"
)

func TestLearnURLs(t *testing.T) {
	// A route has its lists of URLs as words.
	type route struct{ via, urls, former string }
	tests := []struct {
		name   string
		before route
		listed string
		want   route
	}{
		{"a first list", route{}, "a b", route{urls: "a b"}},
		{"a dropped URL is remembered", route{urls: "a b"}, "b c", route{urls: "b c", former: "a"}},
		{"the last list that worked is remembered", route{urls: "b", former: "a"}, "c", route{urls: "c", former: "a"}},
		{"a URL that is listed again", route{urls: "b", former: "a"}, "a", route{urls: "a"}},
		{"an empty list would leave no route", route{urls: "a"}, "", route{urls: "a"}},
		{"an empty list beside a given place", route{via: "v", urls: "a"}, "", route{via: "v"}},
		{"a given place stays", route{via: "v"}, "a", route{via: "v", urls: "a"}},
		{"a given place becomes the hub's", route{via: "a", urls: "a"}, "a", route{urls: "a"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := state{
				Via:        test.before.via,
				URLs:       strings.Fields(test.before.urls),
				FormerURLs: strings.Fields(test.before.former),
			}
			s.learnURLs(strings.Fields(test.listed))
			got := route{s.Via, strings.Join(s.URLs, " "), strings.Join(s.FormerURLs, " ")}
			if got != test.want {
				t.Errorf("got %+v, want %+v", got, test.want)
			}
		})
	}
}

func TestRoute(t *testing.T) {
	tests := []struct {
		via    string
		urls   []string
		folder string
	}{
		{"", []string{"https://hub"}, ""},
		{"/mnt/mailbox", []string{"https://hub"}, "/mnt/mailbox"},
		{"https://given", []string{"https://given", "https://hub"}, ""},
	}
	for _, test := range tests {
		n := &Node{state: &state{Via: test.via, URLs: []string{"https://hub"}}}
		if urls, folder := n.Route(); !slices.Equal(urls, test.urls) || folder != test.folder {
			t.Errorf("via %q gives %v and %q, want %v and %q", test.via, urls, folder, test.urls, test.folder)
		}
	}
}
