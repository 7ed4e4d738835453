// Package roster reads the nodes that an operator wants added, and their parameters: as
// they are typed, and as spreadsheets save them. Start with roster.go; csv.go reads a file.
package roster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// Roster is a list of nodes to add.
type Roster struct {
	Nodes []office.NewNode
	// Warnings say what Read had to guess about the file.
	Warnings []error
}

// Add appends nodes that have no parameters.
func (r *Roster) Add(names ...string) {
	for _, name := range names {
		r.Nodes = append(r.Nodes, office.NewNode{Name: name, Params: office.Params{}})
	}
}

// GiveAll gives every node the same parameters. It fails if a node has its own value for one of them.
func (r *Roster) GiveAll(params office.Params) error {
	for _, n := range r.Nodes {
		for name, values := range params {
			if len(n.Params[name]) > 0 {
				return fmt.Errorf("the parameter %q is given for all nodes, and the file gives %s its own; "+
					"leave out one or the other", name, n.Name)
			}
			n.Params[name] = values
		}
	}
	return nil
}

// String lists the nodes, each with its parameters.
func (r Roster) String() string {
	nodes := make([]string, len(r.Nodes))
	for i, n := range r.Nodes {
		words := []string{n.Name}
		for _, name := range slices.Sorted(maps.Keys(n.Params)) {
			for _, value := range n.Params[name] {
				words = append(words, name+"="+value)
			}
		}
		nodes[i] = strings.Join(words, " ")
	}
	return strings.Join(nodes, ", ")
}

// ParseParams reads words of the form NAME=VALUE. A name may repeat, and NAME= gives it no value.
func ParseParams(words []string) (office.Params, error) {
	params := office.Params{}
	for _, word := range words {
		name, value, found := strings.Cut(word, "=")
		if !found || name == "" {
			return nil, fmt.Errorf("%q is not of the form NAME=VALUE", word)
		}
		values := params[name]
		if value != "" {
			values = append(values, value)
		}
		params[name] = values
	}
	return params, nil
}

// ParseLines is ParseParams for a text with a NAME=VALUE on each line. Spaces around a name
// or a value do not count.
func ParseLines(text string) (office.Params, error) {
	var words []string
	for line := range strings.Lines(text) {
		parts := strings.SplitN(line, "=", 2)
		for i, part := range parts {
			parts[i] = strings.TrimSpace(part)
		}
		if word := strings.Join(parts, "="); word != "" {
			words = append(words, word)
		}
	}
	return ParseParams(words)
}
