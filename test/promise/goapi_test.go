package promise

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/warrenmq/warren/"

func load(t *testing.T, mode packages.LoadMode, patterns ...string) []*packages.Package {
	t.Helper()
	loaded, err := packages.Load(&packages.Config{Mode: mode | packages.NeedName, Dir: "../.."}, patterns...)
	if err != nil || len(loaded) == 0 || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("load %s: %v", patterns, err)
	}
	return loaded
}

func TestTheGoAPIIsAsPromised(t *testing.T) {
	var public []string
	for _, p := range load(t, 0, "./...") {
		if p.Name != "main" && !strings.Contains(p.PkgPath, "/internal/") && !strings.HasPrefix(p.PkgPath, module+"test") {
			public = append(public, p.PkgPath)
		}
	}
	api := surface{seen: make(map[*types.TypeName]bool)}
	for _, p := range load(t, packages.NeedTypes, public...) {
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() {
				api.addObject(object)
			}
		}
	}
	Keep(t, "go.txt", api.lines)
}

// surface describes exported names. It follows them into the internal types that they let a program reach.
type surface struct {
	lines []string
	seen  map[*types.TypeName]bool
}

func (s *surface) addObject(object types.Object) {
	switch object := object.(type) {
	case *types.TypeName:
		s.addType(object)
	case *types.Const:
		s.add(object, "const %s = %s", s.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		s.add(object, "var %s", s.spell(object.Type()))
	default:
		s.add(object, "%s", s.spell(object.Type()))
	}
}

func (s *surface) addType(name *types.TypeName) {
	if s.seen[name] {
		return
	}
	s.seen[name] = true
	if name.IsAlias() {
		s.add(name, "= %s", s.spell(types.Unalias(name.Type())))
		return
	}
	receiver := types.Type(types.NewPointer(name.Type()))
	switch underlying := name.Type().Underlying().(type) {
	case *types.Struct:
		s.add(name, "struct")
		s.addFields(name, underlying)
	case *types.Interface:
		if sealed := slices.ContainsFunc(slices.Collect(underlying.Methods()), func(m *types.Func) bool { return !m.Exported() }); sealed {
			s.add(name, "sealed interface")
		} else { // a further method would break those who implement it
			s.add(name, "interface of %d", underlying.NumMethods())
		}
		receiver = name.Type()
	default:
		s.add(name, "type %s", s.spell(underlying))
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			s.add(name, "method %s%s", method.Obj().Name(), strings.TrimPrefix(s.spell(method.Type()), "func"))
		}
	}
}

func (s *surface) addFields(owner *types.TypeName, fields *types.Struct) {
	for i := range fields.NumFields() {
		if field := fields.Field(i); field.Exported() || field.Embedded() {
			line := field.Name() + " " + s.spell(field.Type())
			if key, ok := reflect.StructTag(fields.Tag(i)).Lookup("json"); ok {
				line += " json:" + key
			}
			s.add(owner, "field %s", line)
		}
	}
}

func (s *surface) add(object types.Object, format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf("%s.%s %s", shortPath(object.Pkg()), object.Name(), fmt.Sprintf(format, args...)))
}

func shortPath(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) }

// spell leaves out the names of parameters, on which no program depends.
func (s *surface) spell(t types.Type) string {
	switch t := t.(type) {
	case *types.Signature:
		parameters := s.spellAll(t.Params())
		if t.Variadic() {
			parameters += "..."
		}
		return strings.TrimSuffix(fmt.Sprintf("func(%s) (%s)", parameters, s.spellAll(t.Results())), " ()")
	case *types.Map:
		return "map[" + s.spell(t.Key()) + "]" + s.spell(t.Elem())
	case interface{ Elem() types.Type }:
		s.spell(t.Elem())
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}:
		for argument := range t.TypeArgs().Types() {
			s.spell(argument)
		}
		if p := t.Obj().Pkg(); p != nil && strings.HasPrefix(p.Path(), module) {
			s.addType(t.Obj())
		}
	}
	return types.TypeString(t, shortPath)
}

func (s *surface) spellAll(tuple *types.Tuple) string {
	var spelt []string
	for variable := range tuple.Variables() {
		spelt = append(spelt, s.spell(variable.Type()))
	}
	return strings.Join(spelt, ", ")
}
