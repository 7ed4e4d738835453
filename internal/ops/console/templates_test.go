package console

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"
	"text/template/parse"

	"github.com/satchel/satchel/internal/headoffice/office"
)

// pageData has the data that each page's template is run on.
var pageData = map[string]any{
	"account":   accountPage{},
	"audit":     paged[office.AuditEntry]{},
	"conflicts": paged[conflictRow]{},
	"cycles":    cyclesPage{},
	"enrol":     enrolPage{},
	"explain":   explainPage{},
	"fleet":     fleetPage{},
	"lists":     listsPage{},
	"node":      nodePage{},
	"operators": operatorsPage{},
	"outcomes":  outcomesPage{},
	"password":  passwordPage{},
	"problem":   problemPage{},
	"reject":    rejectPage{},
	"rejects":   rejectsPage{},
	"selection": selectionPage{},
	"signin":    signInPage{},
	"tickets":   ticketsPage{},
}

// The compiler does not see the fields and methods that templates name, and a run sees only the branches it takes.
func TestTemplatesNameOnlyFieldsThatExist(t *testing.T) {
	funcs := maps.Clone(formatFuncs)
	maps.Copy(funcs, new(rendering).funcs())
	for page, set := range templates() {
		if page == "layout" || strings.HasSuffix(page, "parts") {
			continue
		}
		if pageData[page] == nil {
			t.Errorf("pageData lacks the page %s", page)
			continue
		}
		c := templateChecker{t: t, funcs: funcs, trees: map[string]*parse.Tree{}, running: map[string]bool{}}
		for _, defined := range set.Templates() {
			c.trees[defined.Name()] = defined.Tree
		}
		c.checkTemplate("main", dataType{goType: reflect.TypeOf(pageData[page])})
		c.running["main"] = true // the layout knows its page only as `any`
		c.checkTemplate("layout.html", dataType{goType: reflect.TypeFor[layout]()})
	}
}

// dataType is the type of a value in a template. goType is nil if that is not known.
// For the result of the function `list`, items has the type of each item.
type dataType struct {
	goType reflect.Type
	items  []dataType
}

// elem returns the type of the elements of a slice or a map.
func (d dataType) elem() dataType {
	if d.goType == nil || d.goType.Kind() != reflect.Slice && d.goType.Kind() != reflect.Map {
		return dataType{}
	}
	return dataType{goType: d.goType.Elem()}
}

// key returns the type of a map's keys, or of a slice's indexes.
func (d dataType) key() dataType {
	if d.goType != nil && d.goType.Kind() == reflect.Map {
		return dataType{goType: d.goType.Key()}
	}
	return dataType{goType: reflect.TypeFor[int]()}
}

// scope has the types of the variables, and under "." that of the dot.
type scope map[string]dataType

// templateChecker follows the types through every branch of a page's templates.
type templateChecker struct {
	t     *testing.T
	funcs map[string]any
	trees map[string]*parse.Tree
	// running has the templates that are being checked, so that a recursive one ends.
	running map[string]bool
}

func (c templateChecker) checkTemplate(name string, dot dataType) {
	if c.trees[name] == nil {
		c.t.Errorf("there is no template %q", name)
		return
	}
	if c.running[name] {
		return
	}
	c.running[name] = true
	c.checkList(c.trees[name].Root, scope{".": dot, "$": dot})
	c.running[name] = false
}

func (c templateChecker) checkList(list *parse.ListNode, s scope) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			c.typeOf(node.Pipe, s)
		case *parse.TemplateNode:
			c.checkTemplate(node.Name, c.typeOf(node.Pipe, s))
		case *parse.IfNode:
			c.checkBranch(node.BranchNode, s)
		case *parse.WithNode:
			c.checkBranch(node.BranchNode, s)
		case *parse.RangeNode:
			c.checkBranch(node.BranchNode, s)
		}
	}
}

func (c templateChecker) checkBranch(branch parse.BranchNode, outer scope) {
	inner := maps.Clone(outer)
	tested := c.typeOf(branch.Pipe, inner)
	switch branch.NodeType {
	case parse.NodeWith:
		inner["."] = tested
	case parse.NodeRange:
		inner["."] = tested.elem()
		switch variables := branch.Pipe.Decl; len(variables) {
		case 1:
			inner[variables[0].Ident[0]] = tested.elem()
		case 2:
			inner[variables[0].Ident[0]] = tested.key()
			inner[variables[1].Ident[0]] = tested.elem()
		}
	}
	c.checkList(branch.List, inner)
	c.checkList(branch.ElseList, maps.Clone(outer))
}

func (c templateChecker) typeOf(node parse.Node, s scope) (result dataType) {
	switch node := node.(type) {
	case *parse.DotNode:
		return s["."]
	case *parse.FieldNode:
		return c.typeOfPath(node, s["."], node.Ident)
	case *parse.VariableNode:
		return c.typeOfPath(node, s[node.Ident[0]], node.Ident[1:])
	case *parse.ChainNode:
		return c.typeOfPath(node, c.typeOf(node.Node, s), node.Field)
	case *parse.PipeNode:
		if node == nil {
			return dataType{}
		}
		for _, command := range node.Cmds {
			result = c.typeOfCommand(command.Args, s)
		}
		for _, variable := range node.Decl {
			s[variable.Ident[0]] = result
		}
	}
	return result
}

func (c templateChecker) typeOfCommand(words []parse.Node, s scope) dataType {
	var args []dataType
	for _, word := range words[1:] {
		args = append(args, c.typeOf(word, s))
	}
	function, isCall := words[0].(*parse.IdentifierNode)
	switch {
	case !isCall:
		return c.typeOf(words[0], s)
	case function.Ident == "list":
		return dataType{items: args}
	case function.Ident == "index" && args[0].items != nil:
		return args[0].items[words[2].(*parse.NumberNode).Int64]
	case function.Ident == "index":
		return args[0].elem()
	case c.funcs[function.Ident] != nil:
		signature := reflect.TypeOf(c.funcs[function.Ident])
		c.checkArguments(function, signature, args)
		return dataType{goType: signature.Out(0)}
	}
	return dataType{}
}

// checkArguments fails the test at an argument of a known type that its function does not take.
func (c templateChecker) checkArguments(call parse.Node, signature reflect.Type, args []dataType) {
	if signature.IsVariadic() {
		return
	}
	for i, arg := range args {
		given, wanted := arg.goType, signature.In(i)
		if given == nil || given.AssignableTo(wanted) {
			continue
		}
		// A template takes an address, or follows a pointer, where that makes an argument fit.
		if reflect.PointerTo(given) != wanted && given != reflect.PointerTo(wanted) {
			c.failAt(call, "%s takes %v, and is given %v", call, wanted, given)
		}
	}
}

func (c templateChecker) failAt(node parse.Node, format string, args ...any) {
	location, _ := new(parse.Tree).ErrorContext(node)
	c.t.Errorf("%s: %s", location, fmt.Sprintf(format, args...))
}

// typeOfPath follows fields and methods, and fails the test at one that does not exist.
func (c templateChecker) typeOfPath(node parse.Node, from dataType, path []string) dataType {
	for _, name := range path {
		member := memberType(from.goType, name)
		if member == nil {
			c.failAt(node, "%v has no field or method %s", from.goType, name)
			return dataType{}
		}
		from = dataType{goType: member}
	}
	return from
}

// memberType returns the type of an exported field, or of a method's result, or nil.
func memberType(t reflect.Type, name string) reflect.Type {
	if t == nil {
		return nil
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	for _, receiver := range []reflect.Type{t, reflect.PointerTo(t)} {
		if method, found := receiver.MethodByName(name); found {
			return method.Type.Out(0)
		}
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	if field, found := t.FieldByName(name); found && field.IsExported() {
		return field.Type
	}
	return nil
}
